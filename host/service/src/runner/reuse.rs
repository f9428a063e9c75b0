//! What an editor adds to an attempt: its MCP servers, and the worker of its previous turn.

use std::collections::BTreeMap;

use reeve_model::session::McpServer;
use reeve_model::{Action, Decision, EvaluationPhase, PolicyScope};
use reeve_policy::PolicyEngine;
use reeve_worker::RemoteAgent;

use super::recorder::TaskRecorder;
use crate::session::{IdleWorker, describe_idle_changes};

/// The servers that can be passed to the worker. The secrets of all are added to the recorder's redactor.
pub fn select_mcp_servers(
    recorder: &mut TaskRecorder,
    servers: &[McpServer],
    remote: Option<&RemoteAgent>,
) -> Vec<McpServer> {
    let mut selected = Vec::new();
    for server in servers {
        let (McpServer::Stdio { name, env: pairs, .. } | McpServer::Http { name, headers: pairs, .. }) = server;
        // A header's credential follows its scheme, and may appear without it.
        let strip_scheme =
            |(name, value): &(String, String)| (name.clone(), value.rsplit(' ').next().unwrap_or(value).into());
        for values in [pairs.iter().cloned().collect::<BTreeMap<_, _>>(), pairs.iter().map(strip_scheme).collect()] {
            recorder.redactor().add_variables(&values, &values.keys().cloned().collect::<Vec<_>>());
        }
        let cause = match (server, remote) {
            (McpServer::Stdio { .. }, Some(_)) => "it is a program of this machine",
            (McpServer::Http { .. }, Some(remote)) if !remote.endpoint.takes_secrets => {
                "its credentials would travel in clear text"
            }
            _ => {
                selected.push(server.clone());
                continue;
            }
        };
        recorder.add_note(format!("the MCP server `{name}` was not passed on, since {cause}"));
    }
    selected
}

/// Evaluates the changes from the worker's last turn up to this turn's baseline snapshot, so that none is missed.
/// Returns whether the worker may be reused.
pub async fn review_idle_changes(recorder: &mut TaskRecorder, policies: &PolicyEngine, worker: &IdleWorker) -> bool {
    let changed_paths = worker.list_changed_paths(recorder.task().last_snapshot.clone()).await;
    let Some(note) = describe_idle_changes(&changed_paths) else { return true };
    let Ok(changed_paths) = changed_paths else {
        recorder.add_note(format!("{note}. The worker is restarted"));
        return false;
    };
    recorder.add_result_note(note);
    let writes: Vec<_> = changed_paths.into_iter().map(|path| Action::Write { path }).collect();
    let evaluation = policies.evaluate_actions(EvaluationPhase::Report, PolicyScope::RulesOnly, &writes).await;
    let is_forbidden = evaluation.decision() == Decision::Deny;
    if is_forbidden {
        recorder.add_note(format!(
            "since the last turn, you or something that the worker left running did what the worker may not: {}. The \
             worker is restarted",
            evaluation.explain(Decision::Deny)
        ));
    }
    !is_forbidden
}
