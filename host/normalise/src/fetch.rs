//! Finds where a URL leads.

use std::path::PathBuf;

use url::Url;

/// In lower case, without a port or a final dot.
pub(crate) fn host(url: &str) -> Option<String> {
    // Clients disagree on where the host ends in such a URL.
    if url.split(['?', '#']).next()?.contains('\\') {
        return None;
    }
    let has_host = |url: &Url| url.has_host() || url.scheme() == "file";
    let url = Url::parse(url).ok().filter(has_host).or_else(|| Url::parse(&format!("https://{url}")).ok())?;
    Some(url.host_str()?.trim_end_matches('.').to_ascii_lowercase())
}

/// The file that a `file:` URL names.
pub(crate) fn local_file(url: &str) -> Option<PathBuf> {
    Url::parse(url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}
