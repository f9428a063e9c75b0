//! The commands in the example workflows. Neither engine is run: a shell takes each step in turn.

use crate::support::*;

/// Runs a workflow's `reeve` steps in a project whose tests pass once the worker has edited it.
fn run_steps(workflow: &str) -> TestEnvironment {
    let env = TestEnvironment::new(build_script(json!([edit_file("a.txt", "fixed\n")])));
    env.sh("mkdir ../bin; printf '#!/bin/sh\ngrep fixed a.txt' > ../bin/make; chmod +x ../bin/make");
    let steps = workflow.lines().filter_map(|line| line.trim().strip_prefix("run: reeve "));
    let steps: String = steps.map(|arguments| format!("\"$REEVE\" {arguments}\n")).collect();
    env.sh(&format!("export PATH=\"$HOME/bin:$PATH\" DAG_RUN_ID=1 RUNNER_TEMP=.. ANTHROPIC_API_KEY=none\n{steps}"));
    env
}

#[test]
fn the_dagu_workflow_brings_a_checked_fix_into_the_project() {
    let env = run_steps(include_str!("../../examples/dagu/fix-tests.yaml"));
    assert_eq!(env.read("a.txt").unwrap(), "fixed\n");
}

#[test]
fn the_ci_job_leaves_a_patch_that_applies() {
    let env = run_steps(include_str!("../../examples/ci/fix-tests.yml"));
    assert_eq!(env.sh("git checkout -q a.txt; git apply ../fix.patch; cat a.txt"), "fixed\n");
}
