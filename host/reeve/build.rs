//! Compiles the built-in components, and writes the tables that embed them and the sources of a new plugin.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip2";
/// Each with its world. The component `NAME` is the package `reeve-NAME`.
const COMPONENTS: &[(&str, &str)] = &[
    ("acp", "adapter"),
    ("approval", "policy"),
    ("harness", "observer"),
    ("paths", "policy"),
    ("rules", "policy"),
    ("zcode", "adapter"),
];
/// What `reeve plugin new` writes from.
const SCAFFOLD: &[&str] = &["LICENSE", "wit", "plugins/sdk", "host/reeve/templates"];

fn main() {
    let variable = |name| PathBuf::from(env::var_os(name).expect("cargo sets it"));
    let (workspace, out) = (variable("CARGO_MANIFEST_DIR").join("../.."), variable("OUT_DIR"));
    for input in ["plugins", "policies", "Cargo.toml", "Cargo.lock"].iter().chain(SCAFFOLD) {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    if !has_target(&variable("RUSTC")) && !add_target(&variable("RUSTC")) {
        println!("cargo::error=Reeve's components need the Rust target {TARGET}. Run: rustup target add {TARGET}");
        return;
    }

    let guests = find_guest_directory(&variable("CARGO"), &workspace, &out);
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(&workspace).args(["build", "--locked", "--profile", "guest", "--target", TARGET]);
    cargo.args(COMPONENTS.iter().map(|(name, _)| format!("--package=reeve-{name}")));
    // The host's flags, linter and directories are not the guests'.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CLIPPY_ARGS");
    cargo.env("CARGO_TARGET_DIR", &guests).env("CARGO_BUILD_BUILD_DIR", &guests);
    assert!(cargo.status().expect("cargo runs").success(), "the components did not build");

    let mut table = String::from("&[");
    for (name, world) in COMPONENTS {
        let file = format!("reeve_{name}.wasm");
        let bytes = fs::read(guests.join(TARGET).join("guest").join(&file)).expect("the component was built");
        let sha256 = hex::encode(Sha256::digest(&bytes));
        fs::write(out.join(&file), bytes).expect("OUT_DIR is writable");
        let fields = format!("name: {name:?}, world: {world:?}, sha256: {sha256:?}, bytes: include_bytes!({file:?})");
        let _ = write!(table, "reeve_plugins::Builtin {{ {fields} }},");
    }
    fs::write(out.join("builtins.rs"), table + "]").expect("OUT_DIR is writable");
    println!("cargo::rustc-env=REEVE_GUESTS={}", guests.display());

    let sources: String = SCAFFOLD.iter().map(|path| embed(&workspace, path)).collect();
    fs::write(out.join("scaffold.rs"), format!("&[{sources}]")).expect("OUT_DIR is writable");
}

/// The target directory of the components. It is beside the host's profiles, so that they share one build and do not
/// hold its lock. If Cargo builds elsewhere than the workspace's configuration says, as with `--target-dir` or
/// `cargo install --git`, a build script may write only to `out_directory`.
fn find_guest_directory(cargo: &Path, workspace: &Path, out_directory: &Path) -> PathBuf {
    let mut command = Command::new(cargo);
    command.current_dir(workspace).args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: serde_json::Value =
        serde_json::from_slice(&command.output().expect("cargo runs").stdout).expect("cargo metadata prints JSON");
    let build_directory = Path::new(metadata["build_directory"].as_str().expect("cargo metadata has build_directory"));
    if out_directory.starts_with(build_directory) { build_directory } else { out_directory }.join("guests")
}

/// A row of path and text for a file, or for each source file beneath a directory.
fn embed(workspace: &Path, path: &str) -> String {
    let file = workspace.join(path);
    if file.is_file() {
        return format!("({path:?}, include_str!({file:?})),");
    }
    let is_source = |entry: &PathBuf| {
        entry.is_dir()
            || ["in", "jsonl", "md", "rs", "toml", "wit"].iter().any(|kind| entry.extension() == Some(kind.as_ref()))
    };
    let entries =
        file.read_dir().expect("it is in the repository").map(|entry| entry.expect("it can be listed").path());
    let names = entries.filter(is_source).filter_map(|entry| Some(entry.file_name()?.to_str()?.to_owned()));
    names.collect::<BTreeSet<_>>().iter().map(|name| embed(workspace, &format!("{path}/{name}"))).collect()
}

fn has_target(rustc: &Path) -> bool {
    let output =
        Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).output().expect("rustc runs");
    Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir()
}

/// rustup names the toolchain to everything that it runs.
fn add_target(rustc: &Path) -> bool {
    let Ok(toolchain) = env::var("RUSTUP_TOOLCHAIN") else { return false };
    let added = Command::new("rustup").args(["target", "add", "--toolchain", &toolchain, TARGET]).status();
    let added = added.is_ok_and(|status| status.success()) && has_target(rustc);
    if added {
        println!("cargo::warning=added the target {TARGET} to the toolchain {toolchain}, to build Reeve's components");
    }
    added
}
