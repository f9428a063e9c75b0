//! Where a remote worker is, and what may be sent there. An [`Endpoint`] exists only if its settings are safe.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::cookie::Jar;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, NoProxy, Proxy, Url, redirect};

use super::errors;

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Below Node's five seconds. A request that meets the server closing an idle socket fails, and cannot be sent again.
const IDLE_SOCKET_TIME: Duration = Duration::from_secs(2);
const SUBPROTOCOL: &str = "acp.v1";
/// The transports set these, and those that begin with the last two.
const OWN_HEADERS: &str =
    "accept connection content-length content-type host last-event-id transfer-encoding upgrade acp- sec-websocket-";

/// As docs/remote.md describes them, with variables expanded. They hold secrets, so there is no `Debug`.
#[derive(Default)]
pub struct EndpointSettings {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub ca_file: Option<PathBuf>,
    pub bearer_subprotocol: bool,
    pub clear_text_headers: bool,
    /// The client's `HTTPS_PROXY` and `NO_PROXY`.
    pub proxy: Option<String>,
    pub no_proxy: String,
}

#[derive(Clone)]
pub struct Endpoint {
    /// With `http` or `https` as its scheme, since a WebSocket begins as a request.
    pub(super) url: Url,
    pub(super) is_websocket: bool,
    /// A server may echo the first, so the token is never that.
    pub(super) subprotocols: Vec<String>,
    /// What is sent cannot be read on the way, or the user has accepted that it can.
    pub takes_secrets: bool,
    headers: HeaderMap,
    roots: Vec<Certificate>,
    proxy: Option<Proxy>,
}

impl Endpoint {
    /// The error names the setting, and never quotes a value.
    pub fn new(settings: EndpointSettings) -> Result<Self, String> {
        let (url, is_websocket) = parse_url(&settings.url)?;
        let headers = settings.headers.iter().map(header).collect::<Result<HeaderMap, _>>()?;
        let (is_tls, is_local) = (url.scheme() == "https", is_loopback(&url));
        let takes_secrets = is_tls || is_local || settings.clear_text_headers;
        if !(headers.is_empty() || takes_secrets) {
            return Err("its `headers` would cross the network in clear text; use wss:// or https://, or, on a \
                        network that you trust, set `clear_text_headers = true`"
                .into());
        }
        let mut subprotocols = vec![SUBPROTOCOL.into()];
        match (settings.bearer_subprotocol, is_websocket) {
            (true, true) => subprotocols.push(format!("bearer.{}", bearer_token(&headers)?)),
            (true, false) => return Err("`bearer_subprotocol` needs a ws:// or wss:// `url`".into()),
            (false, _) => {}
        }
        let roots = match settings.ca_file {
            Some(_) if !is_tls => return Err("`ca_file` needs a wss:// or https:// `url`".into()),
            Some(file) => read_roots(file)?,
            None => Vec::new(),
        };
        // Only a tunnel keeps the headers from the proxy.
        let proxy = settings.proxy.filter(|_| is_tls && !is_local).map(Proxy::https).transpose();
        let proxy = proxy.map_err(|_| "the variable HTTPS_PROXY does not hold a URL")?;
        let proxy = proxy.map(|proxy| proxy.no_proxy(NoProxy::from_string(&settings.no_proxy)));
        Ok(Self { url, is_websocket, subprotocols, takes_secrets, headers, roots, proxy })
    }

    /// A client for one connection, with cookies of its own.
    pub(super) async fn client(&self) -> reeve_model::Result<Client> {
        let Self { url, is_websocket, mut headers, roots, proxy, .. } = self.clone();
        // Left as a header, the profile's cookies would displace the server's.
        let (jar, cookies) = (Jar::default(), headers.remove(COOKIE));
        let cookies = cookies.iter().flat_map(HeaderValue::to_str).flat_map(|cookies| cookies.split(';'));
        cookies.for_each(|cookie| jar.add_cookie_str(cookie, &url));

        let mut builder = Client::builder()
            .user_agent(concat!("reeve/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .cookie_provider(Arc::new(jar))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .pool_idle_timeout(IDLE_SOCKET_TIME)
            // The service's own variables are those of whoever happened to start it.
            .no_proxy();
        builder = proxy.into_iter().fold(builder, |builder, proxy| builder.proxy(proxy));
        builder = if is_websocket { builder.http1_only() } else { builder };
        // Without TLS, the system need have no roots.
        builder = if url.scheme() == "https" { builder.tls_certs_merge(roots) } else { builder.tls_certs_only([]) };
        #[expect(deprecated, reason = "it lacks only post-quantum key exchange, and is far the lighter to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let built = tokio::task::spawn_blocking(|| builder.build()).await.map_err(std::io::Error::other)?;
        built.map_err(|error| errors::unreachable(errors::cause(error)))
    }
}

fn parse_url(text: &str) -> Result<(Url, bool), String> {
    let mut url = Url::parse(text).map_err(|error| format!("its `url` is not valid: {error}"))?;
    let (scheme, is_websocket) = match url.scheme() {
        "ws" => ("http", true),
        "wss" => ("https", true),
        "http" => ("http", false),
        "https" => ("https", false),
        _ => return Err("its `url` must begin with ws://, wss://, http:// or https://".into()),
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err("its `url` holds a login; put credentials in `headers`".into());
    }
    url.set_scheme(scheme).expect("all four schemes are of one kind");
    Ok((url, is_websocket))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn header((name, value): &(String, String)) -> Result<(HeaderName, HeaderValue), String> {
    // What is not a name may be a value in the wrong place.
    let parsed: HeaderName = name.parse().map_err(|_| "a key of its `headers` is not a header's name")?;
    let is_own = |own: &str| parsed == own || own.ends_with('-') && parsed.as_str().starts_with(own);
    if OWN_HEADERS.split(' ').any(is_own) {
        return Err(format!("its header `{name}` is one that the transport sets; remove it"));
    }
    let mut value = HeaderValue::from_str(value)
        .map_err(|_| format!("the value of its header `{name}` holds a line break or another control character"))?;
    value.set_sensitive(true);
    Ok((parsed, value))
}

/// A subprotocol is a `token` of RFC 9110, which has no room for the `/` and `=` of base64.
fn bearer_token(headers: &HeaderMap) -> Result<&str, &'static str> {
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, token) = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or("`bearer_subprotocol` needs the header `Authorization = \"Bearer ...\"`")?;
    match !token.is_empty() && token.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c)) {
        true => Ok(token),
        false => Err("its bearer token is not a valid HTTP token, so `bearer_subprotocol` cannot carry it; use one \
                      without spaces, `/`, `=` or `,`"),
    }
}

fn read_roots(file: PathBuf) -> Result<Vec<Certificate>, String> {
    let pem = match file.metadata() {
        Ok(found) if !found.is_file() => Err(std::io::Error::other("it is not a file")),
        _ => std::fs::read(file),
    };
    let pem = pem.map_err(|error| format!("its `ca_file` cannot be read: {error}"))?;
    let roots =
        Certificate::from_pem_bundle(pem.trim_prefix("\u{feff}".as_bytes())).ok().filter(|roots| !roots.is_empty());
    roots.ok_or("its `ca_file` holds no certificate in PEM form".into())
}
