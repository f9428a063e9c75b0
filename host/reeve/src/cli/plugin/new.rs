//! `reeve plugin new`: a project that builds by itself, with the WIT and the SDK written into it.

use std::path::Path;
use std::{fs, io};

use reeve_api::Result;
use reeve_model::Code;
use serde_json::json;

use crate::builtins::BUILTINS;
use crate::cli::args::PluginKind;
use crate::cli::context::Context;

/// Each file's path in the repository, and its text.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold.rs"));
const TEMPLATES: &str = "host/reeve/templates/";
/// A package cannot share a name with a crate that it uses.
const CRATES: [&str; 8] = ["alloc", "core", "reeve-sdk", "serde", "serde-json", "std", "test", "wit-bindgen"];

pub fn create_plugin(context: &Context, kind: PluginKind, name: &str) -> Result<i32> {
    check_name(name)?;
    let library = name.replace('-', "_");
    let unmade = |error| Code::BadRequest.with_message(format!("the directory `{name}` cannot be made: {error}"));
    fs::create_dir(name).map_err(unmade)?;
    write(kind, name, &library).inspect_err(|_| drop(fs::remove_dir_all(name))).map_err(unmade)?;

    let component = format!("target/wasm32-wasip2/release/{library}.wasm");
    context.print(&json!({"name": name, "world": kind, "component": format!("{name}/{component}")}), |_| {
        format!(
            "Made {name}/. The plugin is src/lib.rs. Next:\n\n  \
             cd {name}\n  \
             rustup target add wasm32-wasip2\n  \
             cargo test\n  \
             cargo build --release --target wasm32-wasip2\n  \
             reeve plugin test {component}\n  \
             reeve plugin install {component}\n"
        )
    });
    Ok(0)
}

/// The name must serve for a directory, a Cargo package and an installed plugin alike.
fn check_name(name: &str) -> Result<()> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let problem = if !is_plain {
        "it must begin with a lower-case letter, and have only those, digits and `-`"
    } else if BUILTINS.iter().any(|built_in| built_in.name == name) {
        "a built-in plugin has that name"
    } else if CRATES.contains(&name) {
        "a crate that the project needs has that name"
    } else {
        return Ok(());
    };
    Err(Code::BadRequest.with_message(format!("`{name}` cannot name a plugin: {problem}")))
}

fn write(kind: PluginKind, name: &str, library: &str) -> io::Result<()> {
    let kind = reeve_model::text::name(&kind);
    for (source, text) in SOURCES {
        let (path, text) = match source.strip_prefix(TEMPLATES).and_then(|template| template.split_once('/')) {
            // `.in` keeps cargo and git from acting on a template.
            Some((group, path)) if group == "common" || group == kind => {
                let text = text.replace("PLUGIN_NAME", name).replace("PLUGIN_CRATE", library);
                (Path::new(name).join(path.trim_end_matches(".in")), text)
            }
            Some(_) => continue,
            // As in the repository, since the SDK finds the WIT by a relative path.
            None => (Path::new(name).join("reeve").join(source), (*text).into()),
        };
        fs::create_dir_all(path.parent().expect("it is in the project"))?;
        fs::write(path, text)?;
    }
    Ok(())
}
