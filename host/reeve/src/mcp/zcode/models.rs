//! The model catalogue and the default model.

use std::path::PathBuf;

use reeve_api::{Catalogue, Client};
use reeve_model::Code;
use reeve_model::session::Model;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, Result};
use super::settings::Settings;
use super::types::{AGENT, Choice, resolve_directory};
use crate::json::extended;
use crate::view::iso;

pub fn default() -> Result<Value> {
    let model = Settings::load()?.default_model()?;
    Ok(json!({"configured": model.is_some(), "model": model}))
}

pub fn set_default(choice: Option<Choice>) -> Result<Value> {
    Settings::save_default_model(choice.map(Choice::trimmed).as_ref())?;
    default()
}

#[derive(Deserialize)]
pub struct Place {
    workspace: PathBuf,
}

pub async fn catalogue(client: &Client, Place { workspace }: Place) -> Result<Value> {
    let workspace =
        resolve_directory(&workspace).map_err(|problem| Error::ProviderConfigInvalid.with_message(problem))?;
    let list = || client.list_models(Some(AGENT.into()), false);
    let Catalogue { models, listed_at, cached } = match list().await {
        Err(failure) if failure.code != Code::NotInstalled => list().await,
        listed => listed,
    }?;
    if models.is_empty() {
        return Err(Error::ProviderConfigInvalid
            .with_message("ZCode lists no models; add a provider in ZCode. With only a login, it never lists any"));
    }
    let synced = !cached && models.iter().any(|model| model.id.starts_with("account:"));
    Ok(json!({
        "workspace": workspace,
        "current_model": models.iter().find(|model| model.default && !cached).map(reference),
        "models": models.iter().map(describe).collect::<Value>(),
        "account_provider_sync": if synced { "applied" } else { "not_needed" },
        "cache_status": if cached { "fresh" } else { "refreshed" },
        "cached_at": iso(listed_at),
    }))
}

fn reference(model: &Model) -> Value {
    let (provider_id, model_id) = model.id.split_once('/').unwrap_or((AGENT, &model.id));
    json!({"provider_id": provider_id, "model_id": model_id})
}

fn describe(model: &Model) -> Value {
    let levels: Vec<_> = model.reasoning_levels.iter().map(|level| json!({"value": level, "label": level})).collect();
    extended(reference(model), json!({"label": model.name, "reasoning_levels": (!levels.is_empty()).then_some(levels)}))
}
