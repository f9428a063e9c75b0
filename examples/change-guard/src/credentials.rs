//! Credentials that can be told by their form. A password, or a key that is encoded or split, cannot.

/// What it is, how it may begin, and the fewest characters that follow.
const TOKENS: &[(&str, &[&str], usize)] = &[
    ("an AWS access key", &["AKIA", "ASIA"], 16),
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 36),
    ("a GitLab token", &["glpat-"], 20),
    ("a Google API key", &["AIza"], 35),
    ("a Slack token", &["xoxb-", "xoxp-"], 24),
    ("a Stripe key", &["sk_live_", "rk_live_"], 24),
    ("a model provider's API key", &["sk-"], 32),
];

/// The kind of the first credential in a line.
pub fn find(line: &str) -> Option<&'static str> {
    if line.contains("-----BEGIN ") && line.contains("PRIVATE KEY") {
        return Some("a private key");
    }
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    words.filter(|word| word.len() >= 20).find_map(|word| {
        // A long name, such as `ASIA_PACIFIC_REGION_NAMES`, seldom has a digit.
        let is_random = |rest: &str, least| rest.len() >= least && rest.contains(|c: char| c.is_ascii_digit());
        let fits =
            |starts: &[&str], least| starts.iter().filter_map(|s| word.strip_prefix(s)).any(|r| is_random(r, least));
        TOKENS.iter().find(|(_, starts, least)| fits(starts, *least)).map(|(kind, ..)| *kind)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_found_at_its_least_length_and_not_below() {
        for (kind, starts, least) in TOKENS {
            for start in *starts {
                let line = |length| format!("token: \"{start}{}\",", "7".repeat(length));
                assert_eq!((find(&line(*least)), find(&line(least - 1))), (Some(*kind), None), "{start}");
            }
        }
    }

    #[test]
    fn names_and_public_keys_are_not_credentials() {
        for line in
            ["ASIA_PACIFIC_REGION_NAMES = []", "task-0123456789012345678901234567890123", "-----BEGIN PUBLIC KEY-----"]
        {
            assert_eq!(find(line), None, "{line}");
        }
    }
}
