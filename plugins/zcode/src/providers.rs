//! ZCode's provider files: which accounts there are, and for which of them we hold a key. Its encrypted credential
//! store is never opened.

use reeve_sdk::adapter::{Diagnosis, Health, Pair};
use reeve_sdk::json::{items, string};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::errors::{Outcome, bad_option};
use crate::settings::{Route, Settings};

/// The only kind of plan that takes an API key.
const INDIVIDUAL_PLAN: &str = "individual-coding-plan";
/// A longer run of letters is no word, and may be a real key.
const MAX_WORD_BYTES: usize = 20;

/// The file's content, or what is wrong with it. Since the runtime reads these files itself and has the last word,
/// one that we cannot read fails no session.
type Table = Result<Value, String>;

pub struct Providers {
    builtin: Table,
    builtin_path: String,
    personal: Table,
    accounts: Vec<Account>,
    plain_keys: Vec<String>,
    /// The plan key in the profile's variable. Nothing in it says which vendor issued it.
    given: Option<String>,
}

/// A subscription, whose models work only while the client supplies its key.
struct Account {
    id: String,
    /// What older versions of ZCode called it.
    legacy_id: String,
    models: Vec<Value>,
    takes_key: bool,
    key: Option<String>,
    /// The key in the variable is the one that ZCode has stored for it.
    owns_given: bool,
    /// The runtime is told to offer its models.
    is_entitled: bool,
}

impl Account {
    fn may_work(&self, given: &Option<String>) -> bool {
        self.key.is_some() || self.takes_key && given.is_some()
    }
}

impl Providers {
    pub fn read(settings: &Settings, variables: &[Pair]) -> Self {
        let (builtin, personal) = (read(&settings.builtin_table), read(&settings.personal_table));
        let directory = settings.personal_table.rsplit_once(['/', '\\']).unwrap_or_default().0;
        let plain = read(&format!("{directory}/config.json")).unwrap_or_default();
        let given =
            variables.iter().find(|pair| pair.name == settings.key_variable).and_then(|pair| usable(&pair.value));
        let plain_key = |entry: &Value| usable(entry["options"]["apiKey"].as_str()?);

        let account = |rule: &Value| {
            let access = Some(&rule["config"]["access"]).filter(|access| access["type"] == "zhipu-account")?;
            let mode = access["mode"].as_str().unwrap_or_default();
            let takes_key = mode == INDIVIDUAL_PLAN;
            let plan = if takes_key { "coding-plan" } else { mode };
            let legacy_id = format!("builtin:{}-{plan}", access["accountType"].as_str().unwrap_or_default());
            let stored = &plain["provider"][&legacy_id];
            let key = plain_key(stored).filter(|_| takes_key && stored["enabled"] != false);
            Some(Account {
                id: string(&rule["providerId"])?,
                models: items(&rule["config"]["builtinModelIds"]).into(),
                owns_given: given.is_some() && plain_key(stored) == given,
                is_entitled: key.is_some(),
                takes_key,
                key,
                legacy_id,
            })
        };
        let accounts = rules(&builtin).iter().filter_map(account).collect();
        let plain_keys =
            plain["provider"].as_object().into_iter().flat_map(Map::values).filter_map(plain_key).collect();
        Self { builtin, builtin_path: settings.builtin_table.clone(), personal, accounts, plain_keys, given }
    }

    /// Every key that was seen, apart from the placeholders that local models take, which occur in ordinary text.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let rules = rules(&self.personal);
        let is_placeholder = move |key: &str| {
            key.len() <= MAX_WORD_BYTES && key.chars().all(char::is_alphabetic)
                || rules.iter().any(|rule| rule["providerId"] == key)
        };
        let personal = rules.iter().filter_map(|rule| string(&rule["config"]["access"]["apiKey"]));
        personal.chain(self.plain_keys.clone()).chain(self.given.clone()).filter(move |key| !is_placeholder(key))
    }

    /// Gives the variable's key to the plan that has it stored, or else to the one that the user chose. It is never
    /// guessed, since the wrong vendor would then be sent it.
    pub fn assign_key(&mut self, model: Option<&str>, variable: &str) -> Outcome {
        if self.given.is_none() {
            return Ok(());
        }
        let model = model.map(String::from).or_else(|| self.saved_default());
        let is_chosen = |account: &Account| {
            model.as_deref().is_none_or(|model| match model.split_once('/') {
                Some((provider, _)) => self.account_named(provider) == Some(&account.id),
                None => account.models.iter().any(|known| known == model),
            })
        };
        let has_owner = self.accounts.iter().any(|account| account.owns_given);
        let fits =
            |account: &&Account| account.takes_key && if has_owner { account.owns_given } else { is_chosen(account) };
        let plans: Vec<_> = self.accounts.iter().filter(fits).map(|account| account.id.clone()).collect();
        if plans.len() > 1 && !has_owner {
            return Err(bad_option(format!(
                "{variable} could be the key of {}; name the model as `providerId/modelId` to say which",
                plans.join(" or ")
            )));
        }
        for account in self.accounts.iter_mut().filter(|account| plans.contains(&account.id)) {
            (account.key, account.is_entitled) = (self.given.clone(), true);
        }
        Ok(())
    }

    /// For a listing: every plan that the variable's key could be for shows its models, and none is given that key.
    pub fn entitle_all(&mut self) {
        for account in &mut self.accounts {
            account.is_entitled = account.may_work(&self.given);
        }
    }

    fn saved_default(&self) -> Option<String> {
        let saved = &self.personal.as_ref().ok()?["config"]["defaultModelSelection"];
        Some(format!("{}/{}", saved["providerId"].as_str()?, saved["modelId"].as_str()?))
    }

    pub fn key_for(&self, provider: &str) -> Option<&str> {
        self.accounts.iter().find(|account| account.id == provider)?.key.as_deref()
    }

    /// An account's present id, from any of the ways in which it has been written.
    pub fn account_named(&self, name: &str) -> Option<&str> {
        let bare = |id: &'_ str| id.rsplit(':').next().map(String::from);
        let is_named = |account: &&Account| [bare(&account.id), bare(&account.legacy_id)].contains(&bare(name));
        self.accounts.iter().find(is_named).map(|account| account.id.as_str())
    }

    /// The params of `provider/updateAccountConfig`. Without any key there is nothing to tell.
    pub fn account_config(&self, now: u64) -> Option<Value> {
        self.accounts.iter().find(|account| account.is_entitled)?;
        let (mut providers, mut states) = (Map::new(), Map::new());
        for Account { id, models, is_entitled: entitled, .. } in &self.accounts {
            let availability = if *entitled { "available" } else { "unavailable" };
            let access = json!({"type": "zhipu-account", "entitled": entitled});
            providers.insert(id.clone(), json!({"builtinModelIds": models, "access": access}));
            states.insert(id.clone(), json!({"availability": availability, "entitled": entitled, "current": entitled}));
        }
        let revision = self.builtin.as_ref().ok()?["revision"].as_u64().unwrap_or(0);
        // The runtime knows its table by the spelling of the path, not by the content.
        let based_on = format!("zcode-builtin:{revision}:{}", hex::encode(Sha256::digest(&self.builtin_path)));
        Some(json!({
            "revision": format!("account:reeve:{now}"),
            "basedOnZCodeBuiltinRevision": based_on,
            "providers": providers,
            "states": states,
        }))
    }

    pub fn diagnose(&self, settings: &Settings) -> Vec<Diagnosis> {
        // A rule may take its key or its kind from a template, so each that is enabled is given the benefit of the doubt.
        let is_usable = |rule: &&Value| {
            let access = &rule["config"]["access"];
            rule["enabled"] != false && access["type"] != "zhipu-account" && access["apiKey"] != ""
        };
        let own = rules(&self.personal).iter().filter(is_usable).filter_map(|rule| rule["providerId"].as_str());
        let plans =
            self.accounts.iter().filter(|account| account.may_work(&self.given)).map(|account| account.id.as_str());
        let usable: Vec<_> = own.chain(plans).collect();

        let key = match settings.route {
            Route::Prompt => {
                (Health::Ok, "none is needed; whether ZCode is signed in shows only when a task runs".into())
            }
            Route::AppServer if usable.is_empty() => {
                let cause = self.personal.as_ref().err().map_or_default(|problem| format!(" ({problem})"));
                let variable = &settings.key_variable;
                let advice =
                    format!("add an API-key provider in ZCode, set {variable}, or use the agent `zcode-login`");
                (Health::Problem, format!("there is no usable API key{cause}; {advice}"))
            }
            Route::AppServer => (Health::Ok, format!("there is one for {}", usable.join(", "))),
        };
        let builtin = match &self.builtin {
            Ok(_) => (Health::Ok, format!("{} in the provider table", self.accounts.len())),
            Err(problem) => (Health::Problem, format!("{problem}; install ZCode again")),
        };
        let personal = match &self.personal {
            Ok(_) => (Health::Ok, format!("{} in the provider file", rules(&self.personal).len())),
            Err(problem) => (Health::Warning, format!("{problem}; ZCode writes it when a provider is added")),
        };
        let diagnosis = |(subject, (health, detail)): (&str, _)| Diagnosis { subject: subject.into(), health, detail };
        [("plans", builtin), ("providers", personal), ("key", key)].map(diagnosis).into()
    }
}

fn read(path: &str) -> Table {
    // The host grants directories under names with `/`, on Windows too.
    let text = std::fs::read_to_string(if path.starts_with('/') { path.into() } else { path.replace('\\', "/") });
    let text = text.map_err(|error| format!("{path} cannot be read: {}", error.kind()))?;
    let table = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok().filter(Value::is_object);
    table.ok_or_else(|| format!("{path} does not hold a JSON object"))
}

fn rules(table: &Table) -> &[Value] {
    table.as_ref().map_or_default(|table| items(&table["config"]["providerConfigRules"]["providerRules"]))
}

/// Not what is blank, nor what ZCode has encrypted.
fn usable(key: &str) -> Option<String> {
    Some(key.trim()).filter(|key| !key.is_empty() && !key.starts_with("enc:")).map(Into::into)
}
