//! Calls that ask an agent's adapter something, and start no task.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reeve_api::{Catalogue, ClientInfo};
use reeve_config::{AgentProfile, Environment, OrganisationConfig, UserConfig};
use reeve_model::session::{Diagnosis, Input, Model, Output};
use reeve_model::{Code, Result, SecretRedactor, Spec};
use reeve_platform::{FileFingerprint, now};
use reeve_wasm::Adapter;
use sha2::{Digest, Sha256};

use super::submit::create_task;
use crate::context::ServiceContext;
use crate::plan::{AttemptPlan, LoadedAttempt};
use crate::session::{AdapterSession, describe_plugin_failure};
use reeve_workspace::Workspace;

const MODEL_CACHE_LIFETIME: Duration = Duration::from_hours(24);
const MODEL_LIST_TIMEOUT: Duration = Duration::from_secs(50);

pub async fn diagnose_adapter(context: &ServiceContext, agent: &str, client: &Environment) -> Result<Vec<Diagnosis>> {
    let config = context.load_config()?;
    let profile = config.get_profile(agent)?.resolve_paths(client);
    let component = context.plugins.load_adapter(&OrganisationConfig::load()?, &config, &profile, client).await?;
    let mut adapter =
        Adapter::new(&component, &profile.list_adapter_grants(client)).await.map_err(describe_plugin_failure)?;
    adapter.diagnose(profile.build_setup(client)).await.map_err(describe_plugin_failure)
}

/// Listing them starts the agent, so the list is cached until it expires or the agent's setup changes.
pub async fn list_models(
    context: &ServiceContext,
    agent: Option<String>,
    refresh: bool,
    client: &ClientInfo,
) -> Result<Catalogue> {
    let config = context.load_config()?;
    let agent = agent.unwrap_or(config.default_agent.clone());
    let key =
        compute_cache_key(&agent, &config.get_profile(&agent)?.resolve_paths(&client.environment), &client.environment);
    let cache_file = context.home.cache().join(format!("models-{}.json", hex::encode(&key[..8])));
    let cached = fs::read(&cache_file).ok().and_then(|json| serde_json::from_slice::<Catalogue>(&json).ok());
    let is_fresh = |cached: &Catalogue| {
        now().checked_sub(cached.listed_at).is_some_and(|age| Duration::from_millis(age) < MODEL_CACHE_LIFETIME)
    };
    if let Some(cached) = cached.filter(|cached| !refresh && is_fresh(cached) && !cached.models.is_empty()) {
        return Ok(Catalogue { cached: true, ..cached });
    }
    let catalogue =
        Catalogue { models: fetch_models(context, agent, config, client).await?, listed_at: now(), cached: false };
    let _ = fs::write(cache_file, serde_json::json!(catalogue).to_string());
    Ok(catalogue)
}

async fn fetch_models(
    context: &ServiceContext,
    agent: String,
    config: Arc<UserConfig>,
    client: &ClientInfo,
) -> Result<Vec<Model>> {
    let empty_directory = tempfile::tempdir()?;
    let spec =
        Spec { agent: Some(agent.clone()), workspace: dunce::canonicalize(empty_directory.path())?, ..Spec::default() };
    let task = create_task("models", spec, client.caller, &config);
    let loaded = context.begin_plan(&task, config, &client.environment)?.load_attempt().await?;
    let LoadedAttempt { plan, policies, .. } = &loaded;
    policies.evaluate_task(&agent, None).await.check_admitted()?;
    plan.check_program(task.directory())?;
    let workspace = Workspace::for_task(&task).list_sandbox_paths(true);
    let (launch, redactor) =
        (plan.confine_launch(policies, workspace).await?.launch, plan.add_secrets(SecretRedactor::default()));
    let mut session = AdapterSession::new(&loaded, launch, context.supervisor.clone(), redactor.clone()).await?;
    if !session.capabilities.models {
        return Err(Code::BadRequest.with_message(format!("the adapter of `{agent}` cannot list models")));
    }
    let models = tokio::time::timeout(MODEL_LIST_TIMEOUT, request_models(&mut session, plan)).await;
    session.shut_down().await;
    let models = models
        .unwrap_or_else(|_| Err(Code::Stalled.with_message(format!("`{agent}` did not list its models in time"))));
    models.map_err(|failure| redactor.redact_record(failure))
}

async fn request_models(session: &mut AdapterSession, plan: &AttemptPlan) -> Result<Vec<Model>> {
    let mut inputs = vec![Input::ListModels(Box::new(plan.setup.clone()))];
    loop {
        for output in session.call_adapter(inputs).await? {
            match output {
                Output::Models(models) => return Ok(models),
                Output::Failed(failure) => return Err(plan.add_advice(failure)),
                _ => {}
            }
        }
        session.find_crash().map_or(Ok(()), Err)?;
        inputs = session.receive_inputs().await;
    }
}

/// Covers whatever may change an agent's models: its resolved profile and variables, the files that its command names,
/// and the JSON files that its adapter may read.
fn compute_cache_key(agent: &str, profile: &AgentProfile, client: &Environment) -> [u8; 32] {
    let command_files = format!("{:?}", Vec::from_iter(profile.command.iter().map(FileFingerprint::read)));
    let remote_variables: Vec<_> = profile.list_remote_variables().iter().map(|name| client.get(name)).collect();
    let settings =
        serde_json::json!([agent, profile, profile.build_setup(client).variables, remote_variables, command_files]);
    let entries = profile.list_adapter_grants(client).into_iter().flat_map(fs::read_dir).flatten().flatten();
    let files: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
    let is_json = |file: &&PathBuf| file.is_file() && file.extension().is_some_and(|extension| extension == "json");
    let contents = files.iter().filter(is_json).flat_map(fs::read);
    contents.fold(Sha256::new_with_prefix(settings.to_string()), Sha256::chain_update).finalize().into()
}
