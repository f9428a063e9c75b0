//! `${NAME}` in the settings of a remote agent.

/// Replaces each `${NAME}`, and `$${` with `${`. Values are not expanded again. The error completes "Its `url` …".
pub fn expand_variables<'a>(text: &str, mut get_value: impl FnMut(&str) -> Option<&'a str>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            rest = after;
            continue;
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (name, after) = (after.split_once('}').filter(|(name, _)| is_name(name)))
            .ok_or("has a `${` that does not begin a `${NAME}`; write `$${` for the characters themselves")?;
        let value = get_value(name).filter(|value| !value.is_empty());
        expanded.extend([before, value.ok_or_else(|| format!("needs the variable {name}, which is not set"))?]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn value_is_not_expanded_again(value in "[${}A中]{1,8}", around in "[{}A中]{0,4}") {
            let expanded = expand_variables(&format!("{around}${{A}}{around}$${{A}}"), |_| Some(&value));
            prop_assert_eq!(expanded, Ok(format!("{around}{value}{around}${{A}}")));
        }
    }
}
