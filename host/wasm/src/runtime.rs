//! The engine, and the components that it has compiled.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use wasmtime::component::{HasSelf, InstancePre, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::{logging, normaliser};
use crate::host::Host;
use crate::interface::check_preamble;
use crate::ticker::Ticker;
use crate::{ComponentInterface, Error, World, cache};

const MAX_COMPONENT_BYTES: u64 = 128 << 20;

/// Where a component's bytes are. All kinds are loaded alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Embedded {
        name: &'static str,
        digest: &'static str,
        bytes: &'static [u8],
    },
    File(PathBuf),
    /// A file that had this digest when it was installed.
    Installed {
        path: PathBuf,
        digest: String,
    },
}

impl Source {
    pub fn name(&self) -> String {
        self.path().file_stem().unwrap_or_default().to_string_lossy().into()
    }

    fn path(&self) -> &Path {
        match self {
            Self::Embedded { name, .. } => Path::new(name),
            Self::File(path) | Self::Installed { path, .. } => path,
        }
    }

    fn check(&self, digest: &str, pinned: Option<&str>) -> Result<(), Error> {
        let problem = match (self, pinned) {
            (Self::Installed { digest: installed, .. }, _) if installed != digest => {
                "has changed since it was installed; run `reeve plugin install` again".into()
            }
            (_, Some(pinned)) if !pinned.eq_ignore_ascii_case(digest) => {
                format!("has sha256 {digest}, but {pinned} is required")
            }
            _ => return Ok(()),
        };
        Err(Error { plugin: self.name(), problem })
    }
}

/// Compiled and linked, ready to be instantiated.
#[derive(Clone)]
pub struct Component {
    pub name: String,
    /// The SHA-256 of its bytes, in hexadecimal.
    pub digest: String,
    pub interface: Arc<ComponentInterface>,
    pub(crate) pre: InstancePre<Host>,
    pub(crate) ticker: Arc<Ticker>,
}

impl Component {
    pub fn into_world(self, wanted: World) -> Result<Self, Error> {
        match self.interface.world {
            world if world == wanted => Ok(self),
            world => Err(Error { plugin: self.name, problem: format!("is {world}, not {wanted}") }),
        }
    }
}

type Compiled = Arc<OnceCell<(Arc<ComponentInterface>, InstancePre<Host>)>>;

pub struct Runtime {
    linker: Arc<Linker<Host>>,
    cache: PathBuf,
    ticker: Arc<Ticker>,
    /// Only the latest digest of each source, so that a plugin which is often rebuilt does not pile up.
    compiled: Mutex<HashMap<PathBuf, (String, Compiled)>>,
    /// What each source last gave, and its cache key then.
    loaded: Mutex<HashMap<PathBuf, (u64, Component)>>,
}

impl Runtime {
    /// Whatever is in `cache` is run as native code, so no worker may write there.
    pub fn new(cache: &Path) -> Result<Self, String> {
        let linker = linker().map_err(|error| format!("cannot set up WebAssembly: {error:#}"))?;
        let ticker = Arc::new(Ticker::start(linker.engine().clone()));
        Ok(Self {
            linker: linker.into(),
            cache: cache.into(),
            ticker,
            compiled: Mutex::default(),
            loaded: Mutex::default(),
        })
    }

    /// A source is read again unless it has the `cache_key` that it had last time. With `pinned`, bytes that have another
    /// digest are refused before they are compiled.
    pub async fn load(
        &self,
        source: &Source,
        cache_key: Option<u64>,
        pinned: Option<&str>,
    ) -> Result<Component, Error> {
        let last = self.loaded.lock().unwrap().get(source.path()).filter(|(then, _)| Some(*then) == cache_key).cloned();
        if let Some((_, component)) = last {
            return source.check(&component.digest, pinned).map(|()| component);
        }
        let component = self.compile(source, pinned).await?;
        self.loaded
            .lock()
            .unwrap()
            .extend(cache_key.map(|cache_key| (source.path().into(), (cache_key, component.clone()))));
        Ok(component)
    }

    async fn compile(&self, source: &Source, pinned: Option<&str>) -> Result<Component, Error> {
        let name = source.name();
        let fail = |problem: String| Error { plugin: name.clone(), problem };
        let (bytes, digest) = match source {
            &Source::Embedded { bytes, digest, .. } => (Cow::Borrowed(bytes), digest.into()),
            Source::File(path) | Source::Installed { path, .. } => {
                let path = path.clone();
                let (bytes, digest) = unblock(move || read(&path)).await.map_err(fail)?;
                (bytes.into(), digest)
            }
        };
        source.check(&digest, pinned)?;
        let compiled = self.slot(source, &digest);
        let (linker, cache, key) = (self.linker.clone(), self.cache.clone(), digest.clone());
        let compile = move || {
            let component = cache::compile(linker.engine(), &cache, &key, &bytes)
                .map_err(|error| format!("is not a valid WebAssembly component: {error:#}"))?;
            let interface = ComponentInterface::from_component(&component, bytes.len())?;
            let pre = linker.instantiate_pre(&component);
            let pre = pre.map_err(|error| format!("needs what this Reeve does not offer: {error:#}"))?;
            interface.world.check(&pre).map(|()| (interface.into(), pre))
        };
        let (interface, pre) = compiled.get_or_try_init(|| unblock(compile)).await.map_err(fail)?.clone();
        Ok(Component { name, digest, interface, pre, ticker: self.ticker.clone() })
    }

    fn slot(&self, source: &Source, digest: &str) -> Compiled {
        let mut compiled = self.compiled.lock().unwrap();
        let slot = compiled.entry(source.path().into()).or_default();
        if slot.0 != digest {
            *slot = (digest.into(), Compiled::default());
        }
        slot.1.clone()
    }
}

fn linker() -> wasmtime::Result<Linker<Host>> {
    let mut config = Config::new();
    config.epoch_interruption(true);
    let mut linker = Linker::new(&Engine::new(&config)?);
    // The synchronous bindings would panic the host when a guest writes its own panic message.
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    logging::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    normaliser::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    Ok(linker)
}

fn read(path: &Path) -> Result<(Vec<u8>, String), String> {
    let unreadable = |error| format!("cannot be read from {}: {error}", path.display());
    let found = path.metadata().map_err(unreadable)?;
    if !found.is_file() {
        return Err(unreadable(std::io::Error::other("it is not a file")));
    }
    if found.len() > MAX_COMPONENT_BYTES {
        return Err(format!("is over the size limit of {} MiB", MAX_COMPONENT_BYTES >> 20));
    }
    let bytes = std::fs::read(path).map_err(unreadable)?;
    check_preamble(&bytes)?;
    let digest = hex::encode(Sha256::digest(&bytes));
    Ok((bytes, digest))
}

async fn unblock<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| format!("could not be loaded: {panic}"))?
}
