//! What a component is, as told by its imports and exports, and why one cannot be a plugin.

use std::fmt;

use semver::{Version, VersionReq};
use wasmtime::component::{Component, InstancePre};

use crate::bindings::{adapter, observer, policy};
use crate::host::Host;

const PACKAGE: &str = "reeve:plugin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    Adapter,
    Observer,
    Policy,
}

/// Each world, with an export that no other has.
const WORLDS: [(World, &str); 3] =
    [(World::Adapter, "handle"), (World::Observer, "observe"), (World::Policy, "judge-parts")];

impl World {
    pub fn name(self) -> &'static str {
        match self {
            Self::Adapter => "adapter",
            Self::Observer => "observer",
            Self::Policy => "policy",
        }
    }

    /// Whether the exports are all there, with their types.
    pub(crate) fn check(self, pre: &InstancePre<Host>) -> Result<(), String> {
        let checked = match self {
            Self::Adapter => adapter::AdapterPre::new(pre.clone()).map(drop),
            Self::Observer => observer::ObserverPre::new(pre.clone()).map(drop),
            Self::Policy => policy::PolicyPre::new(pre.clone()).map(drop),
        };
        checked.map_err(|error| {
            format!("does not fit {PACKAGE}@{} as {self}: {error:#}; build it with this Reeve's WIT", wit_version())
        })
    }
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", if *self == Self::Policy { "a" } else { "an" }, self.name())
    }
}

#[derive(Debug)]
pub struct ComponentInterface {
    pub world: World,
    /// Of the WIT package that it was built with.
    pub version: String,
    pub imports: Vec<String>,
    pub bytes: usize,
}

impl ComponentInterface {
    pub(crate) fn from_component(component: &Component, bytes: usize) -> Result<Self, String> {
        let (engine, shape) = (component.engine(), component.component_type());
        let imports = shape.imports(engine).map(|(name, _)| name).filter(|name| name.contains(':'));
        let imports: Vec<_> = imports.map(String::from).collect();
        let exports: Vec<_> = shape.exports(engine).map(|(name, _)| name).collect();

        let ours = wit_version();
        let version = imports.iter().find_map(|name| name.strip_prefix(PACKAGE)?.strip_prefix('/')?.split_once('@'));
        let version = version.map_or(ours, |(_, version)| version);
        if !are_compatible(version, ours) {
            return Err(format!(
                "was built for {PACKAGE}@{version}, but this Reeve has {PACKAGE}@{ours}; build it with this Reeve's \
                 WIT, or use the Reeve that it was made for"
            ));
        }
        let Some(&(world, _)) = WORLDS.iter().find(|(_, sign)| exports.contains(sign)) else {
            return Err(format!(
                "implements none of the worlds of {PACKAGE} (adapter, observer, policy); it exports [{}]",
                exports.join(", ")
            ));
        };
        Ok(Self { world, version: version.into(), imports, bytes })
    }
}

/// Tells the usual mistakes apart before the compiler sees the bytes.
pub fn check_preamble(bytes: &[u8]) -> Result<(), String> {
    match bytes {
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => Err("is a core WebAssembly module, not a component; build it with \
            `--target wasm32-wasip2`, or wrap it with `wasm-tools component new`"
            .into()),
        [0, b'a', b's', b'm', ..] => Ok(()),
        _ => Err("is not a WebAssembly component; a Rust plugin's is the .wasm file under target/wasm32-wasip2".into()),
    }
}

fn wit_version() -> &'static str {
    let declared = include_str!("../../../wit/types.wit").lines().find_map(|line| line.strip_prefix("package "));
    declared.and_then(|name| name.split(['@', ';']).nth(1)).expect("the WIT declares its version")
}

/// Whichever is the newer.
fn are_compatible(a: &str, b: &str) -> bool {
    let admits = |old, new| Some(VersionReq::parse(old).ok()?.matches(&Version::parse(new).ok()?));
    admits(a, b) == Some(true) || admits(b, a) == Some(true)
}

#[cfg(test)]
mod tests {
    use super::are_compatible;

    #[test]
    fn versions_are_compatible_as_in_semver() {
        assert!(are_compatible("0.1.7", "0.1.0") && are_compatible("1.2.0", "1.5.1"));
        assert!(!are_compatible("0.1.0", "0.2.0") && !are_compatible("0.1.0", "1.1.0"));
    }
}
