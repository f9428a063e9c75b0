use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::*;

const OTHER_PLAN: &str = "account:bigmodel-individual-coding-plan";
const GIVEN: &str = "the-variable's-key";

/// A provider table with two vendors' individual plans and a Start Plan, and `config.json` with this key for the first.
fn installed(key: &str) -> (TempDir, Setup) {
    let directory = tempfile::tempdir().unwrap();
    let plan = |id: &str, vendor, mode| {
        let access = json!({"type": "zhipu-account", "accountType": vendor, "mode": mode});
        json!({"providerId": id, "config": {"builtinModelIds": ["GLM"], "access": access}})
    };
    let rules = json!([
        plan(PLAN, "zai", "individual-coding-plan"),
        plan("account:start", "zai", "start-plan"),
        plan(OTHER_PLAN, "bigmodel", "individual-coding-plan"),
    ]);
    let table = json!({"revision": 42, "config": {"providerConfigRules": {"providerRules": rules}}});
    let plain = json!({"provider": {"builtin:zai-coding-plan": {"enabled": true, "options": {"apiKey": key}}}});
    let path = |name| directory.path().join(name);
    std::fs::write(path("table.json"), table.to_string()).unwrap();
    std::fs::write(path("config.json"), plain.to_string()).unwrap();
    let settings = json!({
        "builtin_table": path("table.json"),
        "personal_table": path("provider_config.json"),
        "key_variable": "PLAN_KEY",
    });
    (directory, Setup { settings: settings.to_string(), ..setup() })
}

fn synced(setup: Setup) -> Rig {
    let mut rig = Rig::started(setup);
    rig.result("provider/updateAccountConfig", json!({}));
    rig
}

fn choosing(model: &str, reasoning: Option<&str>) -> Rig {
    let (_directory, setup) = installed(KEY);
    let mut rig = synced(Setup { model: Some(model.into()), reasoning: reasoning.map(Into::into), ..setup });
    rig.result("session/create", snapshot(Value::Null));
    rig
}

#[test]
fn only_a_plan_with_a_key_is_entitled_and_a_refused_sync_is_not_fatal() {
    let (directory, setup) = installed(KEY);
    let mut rig = Rig::started(setup);
    let params = &rig.last_sent()["params"];
    let hash = hex::encode(Sha256::digest(directory.path().join("table.json").to_str().unwrap()));
    assert_eq!(params["basedOnZCodeBuiltinRevision"], format!("zcode-builtin:42:{hash}"));
    assert_eq!([PLAN, "account:start"].map(|id| &params["states"][id]["entitled"]), [true, false]);

    rig.error("provider/updateAccountConfig", -32603, "standalone");
    assert_eq!(rig.last_sent()["params"]["workspace"], json!({"workspacePath": "/work/tree", "workspaceKey": "/work"}));
}

#[test]
fn keys_and_the_credential_store_are_secret_in_both_directions() {
    let (_directory, setup) = installed(KEY);
    let mut rig = synced(setup).opened();
    rig.request("a", "interaction/requestProviderRuntimeHeaders", json!({"providerId": PLAN}));
    assert_eq!(rig.secrets_sent[0]["result"]["requestAuth"]["apiKey"], KEY);

    let outputs = rig.request("b", "interaction/requestCredentialCipher", json!({"value": "token"}));
    assert_eq!(outputs, [Output::SecretInput(0)]);
    assert_eq!(rig.last_sent()["error"]["code"], -32601);

    let outputs = rig.event("model.streaming", json!({"kind": "tool_input_delta", "delta": &KEY[..5]}));
    assert_eq!(outputs, [Output::SecretInput(0)]);
}

#[test]
fn keys_are_concealed_and_placeholders_are_not() {
    let (directory, setup) = installed(KEY);
    let letters = "aLongKeyThatHasOnlyLettersInIt";
    let rules = [("a", "placeholder"), ("lm-studio", "lm-studio"), ("b", letters)]
        .map(|(id, key)| json!({"providerId": id, "config": {"access": {"apiKey": key}}}));
    save(&directory, json!({"providerConfigRules": {"providerRules": rules}}));
    let concealed = [letters, KEY].map(|key| Output::Conceal(key.into()));
    assert_eq!(Rig::started(setup).outputs, [&concealed[..], &[Output::Launch(Vec::new())]].concat());
}

fn save(directory: &TempDir, config: Value) {
    std::fs::write(directory.path().join("provider_config.json"), json!({"config": config}).to_string()).unwrap();
}

/// With a key in the variable, and this one stored for the first plan.
fn with_variable(stored: &str, model: Option<&str>) -> (TempDir, Setup) {
    let (directory, setup) = installed(stored);
    let variables = vec![Pair { name: "PLAN_KEY".into(), value: GIVEN.into() }];
    (directory, Setup { variables, model: model.map(Into::into), ..setup })
}

/// What the runtime gets when it asks for each vendor's key.
fn keys_given(mut rig: Rig) -> [String; 2] {
    [PLAN, OTHER_PLAN].map(|plan| {
        rig.request("a", "interaction/requestProviderRuntimeHeaders", json!({"providerId": plan}));
        let answer = rig.secrets_sent.pop().unwrap_or_default();
        answer["result"]["requestAuth"]["apiKey"].as_str().unwrap_or_default().into()
    })
}

#[test]
fn the_variables_key_goes_only_to_the_plan_that_stores_it_or_was_chosen() {
    let other = format!("{OTHER_PLAN}/GLM");
    for (stored, model, keys) in [
        (KEY, Some(other.as_str()), [KEY, GIVEN]),
        ("", Some("builtin:zai-coding-plan/GLM"), [GIVEN, ""]),
        (GIVEN, None, [GIVEN, ""]),
        (GIVEN, Some(other.as_str()), [GIVEN, ""]),
        ("", Some("local/org/m1"), ["", ""]),
    ] {
        let (_directory, setup) = with_variable(stored, model);
        assert_eq!(keys_given(Rig::started(setup)), keys, "{stored} {model:?}");
    }
    let (directory, setup) = with_variable("", None);
    save(&directory, json!({"defaultModelSelection": {"providerId": OTHER_PLAN, "modelId": "GLM"}}));
    assert_eq!(keys_given(Rig::started(setup)), ["", GIVEN]);
}

#[test]
fn a_key_that_could_be_either_vendors_lists_both_and_goes_to_neither() {
    for model in [None, Some("GLM")] {
        let (_directory, setup) = with_variable("", model);
        Rig::started(setup.clone()).assert_failed(FailureKind::BadOption, &format!("{PLAN} or {OTHER_PLAN}"));

        let mut rig = Rig::default();
        rig.input(Input::ListModels(setup));
        assert_eq!([PLAN, OTHER_PLAN].map(|id| &rig.last_sent()["params"]["states"][id]["entitled"]), [true, true]);
        assert_eq!(keys_given(rig), ["", ""]);
    }
}

#[test]
fn a_failure_after_a_refused_key_is_a_missing_login() {
    let mut rig = Rig::in_turn();
    rig.request("a", "interaction/requestProviderRuntimeHeaders", json!({"providerId": PLAN}));
    assert_eq!(rig.last_sent()["result"]["headersApplied"], false);
    rig.event("turn.failed", json!({"error": {"message": "模型请求失败"}}));
    rig.assert_failed(FailureKind::LoginNeeded, "模型请求失败");
}

#[test]
fn the_diagnosis_tells_a_usable_key_from_an_encrypted_one() {
    let health = |key, variables| {
        let (_directory, setup) = installed(key);
        Zcode::diagnose(Setup { variables, ..setup }).into_iter().map(|finding| finding.health).collect::<Vec<_>>()
    };
    let given = vec![Pair { name: "PLAN_KEY".into(), value: KEY.into() }];
    assert_eq!(health(KEY, Vec::new()), [Health::Ok, Health::Warning, Health::Ok]);
    assert_eq!(health("enc:v2:abc", Vec::new()), [Health::Ok, Health::Warning, Health::Problem]);
    assert_eq!(health("enc:v2:abc", given), [Health::Ok, Health::Warning, Health::Ok]);
}

#[test]
fn a_model_is_found_under_each_of_its_names_and_gets_its_default_level() {
    let glm = json!({"providerId": PLAN, "modelId": "GLM", "options": {"reasoningLevel": "max"}});
    for name in [&format!("{PLAN}/GLM"), "zai-individual-coding-plan/GLM", "builtin:zai-coding-plan/GLM", "GLM"] {
        assert_eq!(choosing(name, None).last_sent()["params"]["model"], glm);
    }
    for name in ["local/org/m1", "org/m1"] {
        assert_eq!(choosing(name, None).last_sent()["params"]["model"], local());
    }
}

#[test]
fn a_choice_that_does_not_take_fails_the_session() {
    choosing("GLM", Some("huge")).assert_failed(FailureKind::BadOption, "it has low, max");
    choosing("off", None).assert_failed(FailureKind::BadOption, "names no single model");

    let mut rig = choosing("GLM", Some("low"));
    rig.result("session/setModel", snapshot(json!({"providerId": PLAN, "modelId": "GLM"})));
    rig.assert_failed(FailureKind::BadOption, "it kept");

    let mut rig = Rig::started(Setup { resume: Some("s".into()), ..setup() });
    rig.result("session/resume", snapshot(local()));
    rig.result("session/setMode", json!({"settings": {"mode": {"current": "yolo"}}}));
    rig.assert_failed(FailureKind::BadOption, "it kept `yolo`");
}

#[test]
fn a_session_that_is_gone_is_replaced() {
    let mut rig = Rig::started(Setup { resume: Some("old".into()), ..setup() });
    rig.error("session/resume", -32004, "not found");
    rig.result("session/create", snapshot(local()));
    rig.result("session/setMode", json!({}));
    assert_eq!(rig.last_sent()["params"]["afterSeq"], 7);
    assert_eq!(rig.result("session/subscribe", json!({})).last(), Some(&Output::Ready(false)));
}

#[test]
fn the_catalogue_comes_from_a_draft_that_is_closed() {
    let mut rig = Rig::default();
    rig.input(Input::ListModels(setup()));
    assert_eq!(rig.last_sent()["params"]["persistence"], "deferred");
    rig.result("session/create", snapshot(local()));
    let [Output::Models(models)] = rig.result("session/close", json!({})) else { panic!("no models") };
    let seen: Vec<_> =
        models.iter().map(|model| (model.id.clone(), model.reasoning_levels.len(), model.default)).collect();
    assert_eq!(seen, [("local/org/m1".into(), 0, true), (format!("{PLAN}/GLM"), 2, false)]);
}

#[test]
fn a_frame_that_leaves_somebody_waiting_fails_the_session_and_noise_does_not() {
    let mut rig = Rig::started(setup());
    std::assert_matches!(rig.line("(node:1) ExperimentalWarning"), [Output::Event(Event::Notice(_))]);
    rig.line(json!({"id": "invalid-message", "error": {"code": -32600, "message": "unknown key"}}));
    rig.assert_failed(FailureKind::Protocol, "unknown key");
    rig.line(r#"{"id":1,"result":{"#);
    rig.assert_failed(FailureKind::Protocol, "malformed");
    rig.input(Input::Oversized(br#"{"id":1,"result":{"#.into()));
    rig.assert_failed(FailureKind::Protocol, "size limit");
}
