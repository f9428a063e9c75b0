//! `reeve plugin test`.

use std::path::PathBuf;

use console::style;
use reeve_api::Result;
use reeve_model::text::count;
use reeve_plugins::{TestResult, TestedFile};
use serde_json::json;

use super::manage;
use crate::cli::context::Context;
use crate::cli::exit::FAILED;
use crate::view;

pub async fn test_plugin(context: &Context, reference: &str, fixtures: &[PathBuf], update: bool) -> Result<i32> {
    let files = reeve_plugins::test_plugin(&manage::open_plugins(context)?, reference, fixtures, update).await?;
    let checks = || files.iter().flat_map(|file| &file.checks);
    let failed = checks().filter(|check| !check.passed).count();
    context.print(&json!({"passed": failed == 0, "files": files}), |_| {
        let total = count(checks().count(), "check");
        let summary = if failed == 0 { format!("{total} passed.") } else { format!("{failed} of {total} failed.") };
        format!("{}{summary}\n", files.iter().map(described).collect::<String>())
    });
    Ok(if failed == 0 { 0 } else { FAILED })
}

fn described(TestedFile { file, checks }: &TestedFile) -> String {
    let line = |TestResult { name, passed, detail }: &TestResult| match passed {
        true => format!("  {}      {} ({})\n", style("ok").green(), view::line(name), view::line(detail)),
        false => format!("  {}  {}\n{}", style("FAILED").red(), view::line(name), view::block(detail)),
    };
    format!("{}\n{}", view::line(&file.to_string_lossy()), checks.iter().map(line).collect::<String>())
}
