//! The components that Reeve can load: built in, installed, or named by their files.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use reeve_config::{AgentProfile, Environment, Home, OrganisationConfig, UserConfig};
use reeve_model::{Code, Failure, Result};
use reeve_platform::FileFingerprint;
use reeve_wasm::{Component, Error, Runtime, Source, World};
use serde::Serialize;

use crate::installed::InstalledPluginStore;

pub type Builtins = &'static [Builtin];

pub struct PluginRegistry {
    home: Home,
    builtins: Builtins,
    runtime: Runtime,
    installed: InstalledPluginStore,
}

/// A component that comes with the binary.
pub struct Builtin {
    pub name: &'static str,
    /// Lets it be listed without being compiled.
    pub world: &'static str,
    /// With it, `bytes` are not read unless they have to be compiled.
    pub sha256: &'static str,
    pub bytes: &'static [u8],
}

/// A line of `reeve plugin list`.
#[derive(Serialize)]
pub struct PluginEntry {
    pub name: String,
    /// None if it does not load.
    pub world: Option<&'static str>,
    pub origin: Origin,
    pub sha256: Option<String>,
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct PluginInfo {
    pub name: String,
    pub world: &'static str,
    /// Of the WIT package that it was built with.
    pub version: String,
    pub origin: Origin,
    pub path: Option<PathBuf>,
    pub sha256: String,
    pub bytes: usize,
    pub imports: Vec<String>,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    BuiltIn,
    Installed,
    File,
}

/// What an adapter may read when it serves one agent.
#[derive(Serialize)]
pub struct Grant {
    pub agent: String,
    pub reads: Vec<PathBuf>,
}

impl PluginRegistry {
    pub fn open(home: &Home, builtins: Builtins) -> Result<Self> {
        reeve_platform::create_private_directory(&home.data)?;
        let runtime = Runtime::new(&home.cache().join("components")).map_err(|why| Code::Internal.with_message(why))?;
        Ok(Self { home: home.clone(), builtins, runtime, installed: InstalledPluginStore::new(home) })
    }

    /// The profile's adapter, if the organisation permits it.
    pub async fn load_adapter(
        &self,
        organisation: &OrganisationConfig,
        config: &UserConfig,
        profile: &AgentProfile,
        client: &Environment,
    ) -> Result<Component> {
        let adapter =
            self.load_configured(config, client, (profile.get_adapter(), config.directory()), World::Adapter, None);
        let adapter = adapter.await.map_err(|error| Code::PluginFailed.with_message(error.to_string()))?;
        organisation.check_adapter(&adapter.name, &adapter.digest).map(|()| adapter)
    }

    /// The component that a configuration file names by `reference`. A relative path starts at `base`.
    pub async fn load_configured(
        &self,
        config: &UserConfig,
        environment: &Environment,
        (reference, base): (&str, &Path),
        world: World,
        pinned: Option<&str>,
    ) -> Result<Component, Error> {
        let fail = |plugin: &str, problem: &str| Err(Error { plugin: plugin.into(), problem: problem.into() });
        if let Some(name) = config.replace.keys().find(|name| self.find_built_in(name).is_none()) {
            return fail(name, "is under [replace] in the configuration, but is not built in");
        }
        let (reference, base) = match config.replace.get(reference) {
            // The built-in policies are what enforces the organisation's rules and modes.
            Some(_) if world == World::Policy && OrganisationConfig::path().exists() => {
                return fail(reference, "cannot be replaced where an organisation's file is in force");
            }
            Some(replacement) => (replacement.as_str(), config.directory()),
            None => (reference, base),
        };
        let path = base.join(environment.expand_path(reference).unwrap_or(reference.into()));
        self.load(reference, path, pinned).await?.into_world(world)
    }

    /// A bare name is built in or installed. Anything else is the file at `path`.
    async fn load(&self, reference: &str, path: PathBuf, pinned: Option<&str>) -> Result<Component, Error> {
        if let Some(source) = self.find_built_in(reference) {
            return self.runtime.load(&source, None, pinned).await;
        }
        let read_at = SystemTime::now();
        let read_cache_key = |path: &Path| FileFingerprint::read(path)?.to_cache_key(read_at);
        if !is_plugin_name(reference) {
            return self.runtime.load(&Source::File(path.clone()), read_cache_key(&path), pinned).await;
        }
        let fail = |problem| Error { plugin: reference.into(), problem };
        let (source, _read_lock) = self.installed.open_source(reference).map_err(fail)?;
        self.runtime.load(&source, read_cache_key(&self.installed.get_component_path(reference)), pinned).await
    }

    /// The component that a command line names.
    pub(crate) async fn load_named(&self, reference: &str) -> Result<Component> {
        self.load(reference, reference.into(), None).await.map_err(to_bad_request)
    }

    fn find_built_in(&self, name: &str) -> Option<Source> {
        let found = self.builtins.iter().find(|built_in| built_in.name == name);
        found.map(|&Builtin { name, sha256, bytes, .. }| Source::Embedded { name, digest: sha256, bytes })
    }

    /// Replaces any plugin of the same name, from the next attempt on.
    pub async fn install(&self, file: &Path, name: Option<String>) -> Result<PluginInfo> {
        let source = Source::File(file.into());
        let component = self.runtime.load(&source, None, None).await.map_err(to_bad_request)?;
        let name = name.unwrap_or_else(|| source.name().replace('_', "-"));
        if !is_plugin_name(&name) {
            let message = format!("{name:?} cannot name a plugin; give `--name` up to 64 of a-z, 0-9, `-` and `_`");
            return Err(Code::BadRequest.with_message(message));
        }
        if self.find_built_in(&name).is_some() {
            return Err(Code::BadRequest.with_message(format!(
                "`{name}` is built in; to replace it, install yours with `--name my-{name}`, and set \
                 `{name} = \"my-{name}\"` under [replace] in {}",
                self.home.config.display()
            )));
        }
        self.installed.insert(&name, file, &component.digest)?;
        self.inspect(&name).await
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        if self.find_built_in(name).is_some() {
            return Err(Code::BadRequest.with_message(format!("`{name}` is built in, so it cannot be removed")));
        }
        match is_plugin_name(name) && self.installed.remove(name)? {
            true => Ok(()),
            false => Err(Code::NotFound.with_message(format!("{name:?} is not installed; see `reeve plugin list`"))),
        }
    }

    pub async fn list(&self) -> Result<Vec<PluginEntry>> {
        let built_in = self.builtins.iter().map(|built_in| PluginEntry {
            name: built_in.name.into(),
            world: Some(built_in.world),
            origin: Origin::BuiltIn,
            sha256: Some(built_in.sha256.into()),
            problem: None,
        });
        let mut entries: Vec<_> = built_in.collect();
        for name in self.installed.list_names()? {
            let loaded = self.load(&name, PathBuf::new(), None).await;
            entries.push(PluginEntry {
                world: loaded.as_ref().ok().map(|component| component.interface.world.name()),
                origin: self.get_origin(&name),
                sha256: loaded.as_ref().ok().map(|component| component.digest.clone()),
                problem: loaded.err().map(|error| error.problem),
                name,
            });
        }
        Ok(entries)
    }

    pub async fn inspect(&self, reference: &str) -> Result<PluginInfo> {
        let Component { name, digest, interface, .. } = self.load_named(reference).await?;
        let origin = self.get_origin(reference);
        let path = match origin {
            Origin::BuiltIn => None,
            Origin::Installed => Some(self.installed.get_component_path(reference)),
            Origin::File => Some(dunce::canonicalize(reference)?),
        };
        let grants =
            if interface.world == World::Adapter { self.list_grants(reference, path.as_deref())? } else { Vec::new() };
        let (version, imports) = (interface.version.clone(), interface.imports.clone());
        let (world, bytes) = (interface.world.name(), interface.bytes);
        Ok(PluginInfo { name, world, version, origin, path, sha256: digest, bytes, imports, grants })
    }

    fn get_origin(&self, reference: &str) -> Origin {
        match self.find_built_in(reference) {
            Some(_) => Origin::BuiltIn,
            None if is_plugin_name(reference) => Origin::Installed,
            None => Origin::File,
        }
    }

    fn list_grants(&self, reference: &str, file: Option<&Path>) -> Result<Vec<Grant>> {
        let (config, environment) = (UserConfig::load(&self.home)?, Environment::from_process());
        let is_this = |adapter: &str| {
            let adapter = config.replace.get(adapter).map_or(adapter, String::as_str);
            let path = || dunce::canonicalize(config.directory().join(environment.expand_path(adapter)?)).ok();
            if is_plugin_name(adapter) { adapter == reference } else { file.is_some() && path().as_deref() == file }
        };
        let served = config.profiles.iter().filter(|(_, profile)| is_this(profile.get_adapter()));
        let grants = served.map(|(agent, profile)| Grant {
            agent: agent.clone(),
            reads: profile.resolve_paths(&environment).list_adapter_grants(&environment),
        });
        Ok(grants.collect())
    }
}

/// In lower case, since not every disk tells the cases apart.
fn is_plugin_name(reference: &str) -> bool {
    let is_valid = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    (1..=64).contains(&reference.len()) && reference.bytes().all(is_valid)
}

fn to_bad_request(error: Error) -> Failure {
    Code::BadRequest.with_message(error.to_string())
}
