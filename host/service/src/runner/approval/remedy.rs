//! The change to the configuration after which a request would not be asked.

use std::collections::BTreeSet;
use std::path::Path;

use reeve_model::{Decision, Part, PolicyEvaluation, Role, Subject};

const MAX_SUGGESTED_RULES: usize = 5;

pub fn describe_remedy(evaluation: &PolicyEvaluation, config_path: &Path) -> String {
    if let Some((_, result)) =
        evaluation.select(Decision::Ask).find(|(_, result)| result.identity.role == Role::Binding)
    {
        let (rule, policy) = (&result.verdict.rule, &result.identity.policy);
        return format!("change the rule `{rule}` of the policy `{policy}`, which no allow overrides");
    }
    let rules =
        evaluation.select(Decision::Ask).take(MAX_SUGGESTED_RULES).map(|(subject, _)| format_allow_rule(subject));
    match rules.collect::<Option<BTreeSet<_>>>() {
        Some(rules) if !rules.is_empty() => format!("add to {}:{}", config_path.display(), String::from_iter(rules)),
        _ => "use `--approval allow`, since no rule can allow this".into(),
    }
}

pub fn get_command_prefix(subject: &Subject) -> Option<&[String]> {
    match subject {
        Subject::Action(Part::Command(command)) => command.prefix(),
        _ => None,
    }
}

fn format_allow_rule(subject: &Subject) -> Option<String> {
    let (key, value) = match subject {
        Subject::Action(Part::Read(path)) => ("read", path.absolute.clone()),
        Subject::Action(Part::Write(path) | Part::Delete(path)) => ("write", path.short().into()),
        Subject::Action(Part::Fetch { host, .. }) => ("fetch", host.clone()?),
        Subject::Action(Part::Tool { name, .. }) => ("tool", name.clone()),
        _ => ("command", shlex::try_join(get_command_prefix(subject)?.iter().map(String::as_str)).ok()?),
    };
    Some(format!("\n[[rules]]\ndecision = \"allow\"\n{key} = {}", toml::Value::from(value)))
}
