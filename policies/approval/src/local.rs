//! Whether `curl` or `wget` talks only to this machine.

use reeve_sdk::policy::Command;

use crate::table::is_among;

/// For each program, the flags that cannot lead elsewhere: those without a value, then those with one. A URL needs no
/// scheme, so any other word may name a host. `--url` counts as having no value, so that its value is looked at.
const FLAGS: &[(&str, &str, &str)] = &[
    (
        "curl",
        "-# -4 -6 -f -g -G -i -I -k -L -N -O -s -S -v --compressed --fail --fail-with-body --get --globoff --http1.1 \
         --http2 --include --insecure --location --no-buffer --no-progress-meter --retry-all-errors \
         --retry-connrefused --show-error --silent --url --verbose",
        "-A -b -c -d -D -e -F -H -m -o -T -u -w -X --cacert --connect-timeout --cookie --cookie-jar --data \
         --data-ascii --data-binary --data-raw --data-urlencode --dump-header --form --form-string --header --json \
         --max-time --noproxy --output --referer --request --retry --retry-delay --upload-file --user --user-agent \
         --write-out",
    ),
    (
        "wget",
        "-d -q -S -v -nv --content-on-error --no-check-certificate --no-verbose --quiet --server-response",
        "-o -O -t -T -U --body-data --body-file --header --method --output-document --password --post-data \
         --post-file --timeout --tries --user --user-agent",
    ),
];

/// Whether the command names this machine, and nothing that may be another.
pub fn is_local(command: &Command) -> bool {
    let Some((program, arguments)) = command.words.split_first().filter(|_| !command.opaque) else { return false };
    let Some((_, switches, valued)) = FLAGS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(program)) else {
        return false;
    };
    let mut names_this_machine = false;
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let Some((flag, has_value)) = after_switches(switches, word) else { continue };
        if is_among(valued, &flag) {
            if !has_value {
                words.next();
            }
        } else if is_loopback(word) {
            names_this_machine = true;
        } else {
            return false;
        }
    }
    names_this_machine
}

/// What `word` begins with once the `switches` are gone, and whether a value is attached: `-X` and true for `-sXPUT`.
fn after_switches(switches: &str, word: &str) -> Option<(String, bool)> {
    match word.strip_prefix('-') {
        _ if is_among(switches, word) => None,
        Some(letters) if !letters.starts_with('-') => {
            let mut flags = letters.chars().map(|letter| format!("-{letter}"));
            Some((flags.find(|flag| !is_among(switches, flag))?, flags.next().is_some()))
        }
        _ => Some(word.split_once('=').map_or((word.into(), false), |(flag, _)| (flag.into(), true))),
    }
}

fn is_loopback(url: &str) -> bool {
    let url = url.split_once("://").filter(|(scheme, _)| is_among("http https", scheme)).map_or(url, |(_, rest)| rest);
    let authority = url.split('/').next().unwrap_or_default();
    let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    is_among("localhost 127.0.0.1 [::1]", host.map_or(authority, |(host, _)| host))
}
