//! `reeve plugin test`: recordings and conformance checks for an adapter, tables of cases for a policy.

mod conformance;
mod fixture;
mod replay;
mod result;
mod simulator;
mod table;

use std::path::{Path, PathBuf};

use reeve_model::{Code, Result};
use reeve_wasm::{Component, World};
use serde::Serialize;

use crate::PluginRegistry;
use fixture::Fixture;
pub use result::TestResult;
use simulator::AdapterFactory;

/// The results for one recording or table.
#[derive(Serialize)]
pub struct TestedFile {
    pub file: PathBuf,
    pub checks: Vec<TestResult>,
}

/// A fixture is a file, or a directory of them. With `update`, recordings first take the outputs that the adapter
/// gives now.
pub async fn test_plugin(
    registry: &PluginRegistry,
    reference: &str,
    fixtures: &[PathBuf],
    update: bool,
) -> Result<Vec<TestedFile>> {
    let component = registry.load_named(reference).await?;
    let refuse = |why: &str| Err(Code::BadRequest.with_message(format!("`{}` is {why}", component.name)));
    let extension = match component.interface.world {
        World::Adapter => "jsonl",
        World::Policy if update => return refuse("a policy, and `--update` is for an adapter's recordings"),
        World::Policy => "toml",
        World::Observer => return refuse("an observer; only adapters and policies can be tested"),
    };
    let mut tested = Vec::new();
    for file in list_files(fixtures, extension)? {
        let checks = match component.interface.world {
            World::Policy => table::run_table(&component, &file).await?,
            _ => test_adapter(&component, &file, update).await?,
        };
        tested.push(TestedFile { file, checks });
    }
    Ok(tested)
}

async fn test_adapter(component: &Component, file: &Path, update: bool) -> Result<Vec<TestResult>> {
    let mut fixture = Fixture::read(file)?;
    let factory = AdapterFactory::new(component, file);
    // One file holds the sessions of all a task's attempts, and a fallback's has another adapter.
    let is_own = |session: &fixture::Session| session.adapter() == Some(&component.name);
    let has_own = fixture.sessions.iter().any(is_own);
    let (has_several_sessions, mut results) = (fixture.sessions.len() > 1, Vec::new());
    for (index, session) in fixture.sessions.iter_mut().enumerate().filter(|(_, session)| !has_own || is_own(session)) {
        let mut outcomes = vec![("replay", replay::replay_session(&factory, session, update).await)];
        outcomes.extend(conformance::run_checks(&factory, session).await);
        let label =
            |name: &str| if has_several_sessions { format!("session {}: {name}", index + 1) } else { name.into() };
        results.extend(outcomes.into_iter().map(|(name, outcome)| TestResult::new(label(name), outcome)));
    }
    if update {
        fixture.write(file)?;
    }
    Ok(results)
}

fn list_files(fixtures: &[PathBuf], extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for fixture in fixtures {
        let mut found = match std::fs::read_dir(fixture) {
            Ok(entries) => {
                let paths = entries.flatten().map(|entry| entry.path());
                paths.filter(|path| path.extension() == Some(extension.as_ref())).collect()
            }
            Err(_) => Vec::from_iter(fixture.is_file().then(|| fixture.clone())),
        };
        if found.is_empty() {
            return Err(Code::NotFound.with_message(format!(
                "{} is neither a file nor a directory with a .{extension} file; name what to test with",
                fixture.display()
            )));
        }
        found.sort();
        files.extend(found);
    }
    Ok(files)
}
