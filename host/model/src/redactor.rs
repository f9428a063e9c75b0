//! Removes credentials from stored and displayed text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, RwLock, RwLockReadGuard};

use regex::Regex;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

const PLACEHOLDER: &str = "***";
/// A shorter value would be found in ordinary text.
const MIN_SECRET_BYTES: usize = 8;
/// Maximum depth of JSON inside JSON strings. Deeper JSON is redacted as text.
const MAX_JSON_NESTING: usize = 4;
const SECRET_WORDS: &[&str] = &["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH", "COOKIE"];

/// Keys whose values are enum variants, which a secret could happen to equal.
const ENUM_KEYS: &[&str] = &[
    "approval",
    "by",
    "code",
    "confinement",
    "decision",
    "kind",
    "layer",
    "occasion",
    "role",
    "scope",
    "seen_in",
    "status",
    "type",
];

/// Credentials as they appear in commands and URLs. The group that matched is kept and the rest redacted. A redacted
/// value never holds shell syntax, so redaction cannot hide what a command does.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(?:password|passwd|secret|token|api[_-]?key|access[_-]?key|private[_-]?key)";
    let value = r"[\w.~+/=@%!^:,-]+";
    let forms = [
        format!(r#"((?:authorization|cookie): ?(?:bearer |basic |token )?){value}"#),
        format!(r#"({name}(?:_\w*)?"?(?:=|: ?)["']?){value}"#),
        format!(r#"(--{name} ["']?){value}"#),
        format!(r#"((?:-u|--user) ["']?[\w.@-]+:){value}"#),
        r"(://[\w.%-]*:)[\w.~+=%!^-]+(@)".into(),
        r"\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|npm_|AKIA)[\w-]{16,}".into(),
    ];
    Regex::new(&format!("(?i-u){}", forms.join("|"))).expect("the pattern is valid")
});

/// Something that every match of [`CREDENTIAL`] has, in a form that JSON's escapes leave alone. Compiling and running
/// this costs far less.
static CREDENTIAL_PREFILTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i-u)authorization|cookie|passw|secret|token(?:_|\b)|key|-u|@|sk-|gh[pousr]_|github_pat|glpat|xox|npm_|AKIA",
    )
    .expect("the pattern is valid")
});

/// A string in JSON, and the key whose value it is.
static JSON_STRING: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    Regex::new(&format!(r"(?:({string})\s*:\s*)?({string})")).expect("the pattern is valid")
});

/// Holds the secret values that one worker was given. Clones share them.
#[derive(Clone, Default)]
pub struct SecretRedactor(Arc<RwLock<Vec<String>>>);

impl SecretRedactor {
    pub fn for_environment(variables: &BTreeMap<String, String>, passed: &[String]) -> Self {
        let redactor = Self::default();
        redactor.add_variables(variables, passed);
        redactor
    }

    /// Adds the values that are likely to be secrets. For a name in `passed`, that is any value except a word, a path
    /// or a URL.
    pub fn add_variables(&self, variables: &BTreeMap<String, String>, passed: &[String]) {
        let is_secret = |name: &String, value: &String| {
            let has_secret_name = SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
            let is_plain =
                value.chars().all(char::is_alphabetic) || value.contains("://") || Path::new(value).is_absolute();
            let has_login = value.contains("://") && value.contains('@');
            has_secret_name || has_login || passed.contains(name) && !is_plain
        };
        variables.iter().filter(|(name, value)| is_secret(name, value)).for_each(|(_, value)| self.add_secret(value));
    }

    pub fn add_secret(&self, value: &str) {
        let mut secrets = self.0.write().unwrap();
        if value.len() >= MIN_SECRET_BYTES && !secrets.iter().any(|known| known == value) {
            // Longest first, since one may hold another.
            let index = secrets.partition_point(|known| known.len() > value.len());
            secrets.insert(index, value.into());
        }
    }

    fn read_secrets(&self) -> RwLockReadGuard<'_, Vec<String>> {
        self.0.read().unwrap()
    }

    /// Redacts the secret values only.
    pub fn redact_secrets<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let secrets = self.read_secrets();
        let present = secrets.iter().filter(|secret| text.contains(*secret));
        present.fold(text.into(), |text: Cow<str>, secret| text.replace(secret, PLACEHOLDER).into())
    }

    /// The length of the end of `text` that the next chunk could complete into a secret.
    pub fn measure_partial_secret(&self, text: &str) -> usize {
        let secrets = self.read_secrets();
        let starts = secrets.iter().flat_map(|secret| secret.char_indices().map(|(end, _)| &secret[..end]));
        starts.filter(|start| text.ends_with(start)).map(str::len).max().unwrap_or(0)
    }

    /// Redacts the secrets in a chunk of a stream. Removes and returns an end that may be the start of a secret.
    pub fn redact_chunk(&self, chunk: &mut String) -> String {
        *chunk = self.redact_secrets(chunk).into();
        chunk.split_off(chunk.len() - self.measure_partial_secret(chunk))
    }

    /// Redacts the secret values and anything that matches a credential pattern.
    pub fn redact(&self, text: &str) -> String {
        let replace = |found: &regex::Captures| {
            let mut kept = found.iter().skip(1).flatten().map(|group| group.as_str());
            [kept.next().unwrap_or_default(), PLACEHOLDER, kept.next().unwrap_or_default()].concat()
        };
        let text = self.redact_secrets(text);
        if CREDENTIAL_PREFILTER.is_match(&text) { CREDENTIAL.replace_all(&text, replace).into() } else { text.into() }
    }

    /// A fast check of a record's JSON: if it is false, [`Self::redact_record`] would change nothing.
    fn may_redact(&self, json: &str) -> bool {
        let quoted = |secret: &String| Value::from(secret.as_str()).to_string();
        CREDENTIAL_PREFILTER.is_match(json)
            || self.read_secrets().iter().any(|secret| json.contains(quoted(secret).trim_matches('"')))
    }

    /// Redacts every string in a record as [`Self::redact`] does.
    pub fn redact_record<T: Serialize + DeserializeOwned>(&self, record: T) -> T {
        map_strings(record, &|text| self.redact(text))
    }

    /// The JSON of [`Self::redact_record`]. It is fast for a record that has no credential.
    pub fn serialize_record<T: Serialize + DeserializeOwned>(&self, record: T) -> String {
        let serialize = |record: &T| serde_json::to_string(record).expect("records are JSON");
        let json = serialize(&record);
        if self.may_redact(&json) { serialize(&self.redact_record(record)) } else { json }
    }

    /// As [`Self::redact_record`], but a frame that is JSON stays JSON, so that it can be replayed.
    pub fn redact_traffic(&self, traffic: Vec<Value>) -> Vec<Value> {
        map_strings(traffic, &|text| self.redact_frame(text, 0))
    }

    fn redact_frame(&self, text: &str, depth: usize) -> String {
        let is_json = || text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok();
        if depth > MAX_JSON_NESTING || !self.may_redact(text) || !is_json() {
            return self.redact(text);
        }
        let masked = JSON_STRING.replace_all(text, |found: &regex::Captures| {
            let (whole, literal) = (&found[0], &found[2]);
            let Ok(value) = serde_json::from_str::<String>(literal) else { return self.redact(whole) };
            // The key may be all that shows it to be a credential.
            let prefix = found.get(1).map_or_default(|key| format!("{}: ", key.as_str().trim_matches('"')));
            let inner = self.redact_frame(&value, depth + 1);
            let with_key = self.redact(&format!("{prefix}{inner}"));
            match with_key.strip_prefix(&prefix).filter(|_| !inner.starts_with(['{', '['])).unwrap_or(&inner) {
                masked if masked == value => whole.into(),
                masked => format!("{}{}", &whole[..whole.len() - literal.len()], Value::from(masked)),
            }
        });
        self.redact_secrets(&masked).into()
    }

    /// Redacts the secret values only, since an approver must see the rest of a request.
    pub fn redact_secrets_in<T: Serialize + DeserializeOwned>(&self, record: T) -> T {
        map_strings(record, &|text| self.redact_secrets(text).into())
    }
}

fn map_strings<T: Serialize + DeserializeOwned>(record: T, map: &dyn Fn(&str) -> String) -> T {
    let mut value = serde_json::to_value(record).expect("records are JSON");
    map_value(&mut value, "", map);
    serde_json::from_value(value).expect("only free text changes")
}

/// `flag` is the word before, where the value is one of a command's words and that one a flag.
fn map_value(value: &mut Value, flag: &str, map: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => {
            let prefix = format!("{flag} ");
            *text = map(&format!("{prefix}{text}")).strip_prefix(&prefix).map_or_else(|| map(text), String::from);
        }
        Value::Array(items) => {
            let mut flag = String::new();
            for item in items {
                map_value(item, &flag, map);
                flag = item.as_str().filter(|word| word.starts_with('-')).unwrap_or_default().into();
            }
        }
        Value::Object(fields) => {
            let free_text = fields.iter_mut().filter(|(key, _)| !ENUM_KEYS.contains(&key.as_str()));
            free_text.for_each(|(_, field)| map_value(field, "", map));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const COMMAND: &str = r#"((?i:authorization|cookie|token|secret|passwd|api.key)|: ?|=|--|-u |--user |bearer |://|@|[ "'_\\\n;|&$(`<>]|é|a1){0,12}"#;

    proptest! {
        #[test]
        fn masking_hides_no_shell_syntax_and_the_prefilter_misses_nothing(words in prop::collection::vec(COMMAND, 1..3)) {
            let (redactor, syntax) = (SecretRedactor::default(), |text: &str| text.replace(|c| !"\"'\\\n ;|&$(`<>".contains(c), ""));
            let masked = redactor.redact_record(words.clone());
            prop_assert_eq!(syntax(&masked.concat()), syntax(&words.concat()));
            prop_assert!(masked == words || redactor.may_redact(&Value::from(words).to_string()));
        }
    }

    #[test]
    fn credentials_are_masked_and_the_command_stays_readable() {
        for (text, expected) in [
            ("curl -H 'Authorization: Bearer abc.def' x", "curl -H 'Authorization: Bearer ***' x"),
            ("git push https://me:hunter2@example.org/r", "git push https://me:***@example.org/r"),
            ("DB_PASSWORD='p4ss' run --api-key k1 -u me:pw", "DB_PASSWORD='***' run --api-key *** -u me:***"),
            ("echo ghp_0123456789abcdefghij", "echo ghp_***"),
            ("TOKEN=$(rm -rf x)", "TOKEN=$(rm -rf x)"),
            ("cargo test token_parser http://localhost:80/", "cargo test token_parser http://localhost:80/"),
        ] {
            assert_eq!(SecretRedactor::default().redact(text), expected);
            assert!(text == expected || SecretRedactor::default().may_redact(&Value::from(text).to_string()));
        }
    }

    #[test]
    fn an_added_secret_is_redacted_whole_by_every_clone() {
        let redactor = SecretRedactor::default();
        let earlier = redactor.clone();
        ["key-0123", "key-0123-4567", "short", ""].into_iter().for_each(|value| redactor.add_secret(value));
        assert_eq!(earlier.redact_secrets("key-0123-4567, key-0123, short"), "***, ***, short");
    }

    proptest! {
        #[test]
        fn a_frame_stays_json_and_masking_it_again_changes_nothing(
            key in "token|api_key|cookie|text",
            around in r#"(token=|--secret |["\\{}:, a1é\n]){0,6}"#,
        ) {
            let redactor = SecretRedactor::default();
            redactor.add_secret("known\"secret");
            let inner = json!({key: format!("{around}known\"secret{around}"), "token_count": 7});
            let masked = redactor.redact_frame(&json!({"inner": inner, "quoted": inner.to_string()}).to_string(), 0);
            let parsed: Value = serde_json::from_str(&masked).unwrap();
            let quoted: Value = serde_json::from_str(parsed["quoted"].as_str().unwrap()).unwrap();
            prop_assert!(parsed["inner"]["token_count"] == 7 && quoted["token_count"] == 7);
            prop_assert!(!masked.contains("known"));
            prop_assert_eq!(redactor.redact_frame(&masked, 0), masked);
        }
    }

    #[test]
    fn a_value_in_its_own_word_is_masked() {
        let words = ["login", "--password", "hunter2", "now"].map(String::from);
        assert_eq!(SecretRedactor::default().redact_record(words), ["login", "--password", "***", "now"]);
    }

    #[test]
    fn a_secret_that_equals_an_enum_variant_breaks_no_record() {
        let redactor = SecretRedactor::for_environment(&[("AUTH_MODE".into(), "policy_denied".into())].into(), &[]);
        let code = crate::Code::PolicyDenied;
        assert_eq!(redactor.redact_record(code.with_message("policy_denied")), code.with_message("***"));
    }

    #[test]
    fn only_secret_variables_are_masked_in_a_workers_text() {
        let variables =
            [("API_KEY", "0123456789"), ("MODE", "production"), ("GH_PAT", "a1b2c3d4e5"), ("DIR", "/opt/tool")];
        let passed = variables.map(|(name, _)| name.into());
        let redactor = SecretRedactor::for_environment(
            &variables.map(|(name, value)| (name.into(), value.into())).into(),
            &passed,
        );
        assert_eq!(
            redactor.redact_secrets("production 0123456789 a1b2c3d4e5 /opt/tool"),
            "production *** *** /opt/tool"
        );
        assert_eq!((redactor.measure_partial_secret("it is 0123"), redactor.measure_partial_secret("it is")), (4, 0));
    }
}
