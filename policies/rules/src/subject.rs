//! What a rule is about, and whether a part is that.

use glob::{MatchOptions, Pattern};
use reeve_sdk::pattern::{Fit, Intent, PathPattern, Target, begins_with, matches_word, resembles};
use reeve_sdk::policy::{Command, Normalise, Part, Task};
use reeve_sdk::{Action, CommandLine};

use crate::settings::WrittenRule;

/// Stands in for `*` while a rule's command is normalised, which would otherwise expand it.
const STAR: &str = "\u{e000}";

pub enum Subject {
    Task,
    Commands(Vec<Vec<String>>),
    Reads(Vec<PathPattern>),
    Writes(Vec<PathPattern>),
    Hosts(Vec<String>),
    Tools(Names),
}

/// What is being judged, prepared once for all rules.
pub enum Seen<'a> {
    Task,
    Command(&'a Command),
    Read(Target),
    Write(Target),
    Delete(Target),
    /// A command's file whose name is not known before it runs.
    UnnamedRead,
    UnnamedWrite,
    Host(Option<&'a str>),
    Tool(&'a str),
    Plan,
    Unknown,
}

impl<'a> Seen<'a> {
    pub fn new(part: &'a Part, task: &Task) -> Self {
        match part {
            Part::Read(path) => Self::Read(Target::new(path, task)),
            Part::Write(path) => Self::Write(Target::new(path, task)),
            Part::Delete(path) => Self::Delete(Target::new(path, task)),
            Part::Command(command) if command.opaque && command.words == ["<"] => Self::UnnamedRead,
            Part::Command(command) if command.opaque && command.words == [">"] => Self::UnnamedWrite,
            Part::Command(command) => Self::Command(command),
            Part::Fetch(fetch) => Self::Host(fetch.host.as_deref()),
            Part::Tool(tool) => Self::Tool(&tool.name),
            Part::Plan(_) => Self::Plan,
            Part::Unknown(_) => Self::Unknown,
        }
    }
}

impl Subject {
    pub fn new(rule: &WrittenRule, intent: Intent, task: &Task, normalise: Normalise) -> Result<Self, String> {
        let paths = |patterns: &[String]| -> Result<_, String> {
            patterns.iter().map(|pattern| PathPattern::new(pattern, intent, task, normalise)).collect()
        };
        Ok(match (&rule.command[..], &rule.read[..], &rule.write[..], &rule.fetch[..], &rule.tool[..]) {
            ([], [], [], [], []) if rule.agent.is_empty() && rule.model.is_empty() => {
                return Err("the rule needs one of command, read, write, fetch, tool, agent and model".into());
            }
            ([], [], [], [], []) => Self::Task,
            (lines, [], [], [], []) => {
                // Every rule is a prefix. Other tools have to be told so, with one of these endings.
                let bare = lines.iter().filter_map(|line| line.strip_suffix(":*").or(line.strip_suffix(" *")));
                let lines = lines.iter().map(String::as_str).chain(bare.filter(|_| intent == Intent::Refuse));
                let each: Result<Vec<_>, _> = lines.map(|line| prefixes(line, intent, normalise)).collect();
                Self::Commands(each?.concat())
            }
            ([], patterns, [], [], []) => Self::Reads(paths(patterns)?),
            ([], [], patterns, [], []) => Self::Writes(paths(patterns)?),
            ([], [], [], hosts, []) => Self::Hosts(hosts.iter().map(|it| host(it)).collect::<Result<_, _>>()?),
            ([], [], [], [], names) => Self::Tools(Names::new(names, intent)?),
            _ => return Err("a rule takes only one of command, read, write, fetch and tool".into()),
        })
    }

    /// Never `Maybe` for an allowance.
    pub fn fit(&self, seen: &Seen, intent: Intent) -> Fit {
        let refuses = intent == Intent::Refuse;
        let unclear = if refuses { Fit::Maybe } else { Fit::No };
        match (self, seen) {
            (Self::Task, seen) => matches!(seen, Seen::Task).into(),
            (Self::Commands(prefixes), Seen::Command(command)) => {
                let each = prefixes.iter().map(|prefix| prefix.iter().map(String::as_str));
                let fit =
                    |prefix| if refuses { resembles(prefix, command) } else { begins_with(prefix, command).into() };
                each.map(fit).max().unwrap_or(Fit::No)
            }
            (Self::Reads(patterns), Seen::Read(target)) | (Self::Writes(patterns), Seen::Write(target)) => {
                patterns.iter().any(|pattern| pattern.matches(target)).into()
            }
            (Self::Writes(patterns), Seen::Delete(target)) => {
                patterns.iter().any(|pattern| pattern.matches(target) || refuses && pattern.lies_within(target)).into()
            }
            (Self::Hosts(hosts), Seen::Host(Some(host))) => hosts.iter().any(|it| matches_word(it, host)).into(),
            (Self::Tools(names), Seen::Tool(name)) => names.matches(name).into(),
            (Self::Reads(_), Seen::UnnamedRead)
            | (Self::Writes(_), Seen::UnnamedWrite)
            | (Self::Hosts(_), Seen::Host(None))
            | (_, Seen::Unknown) => unclear,
            (Self::Reads(_) | Self::Writes(_) | Self::Hosts(_), Seen::Command(it)) if it.words.is_empty() => unclear,
            _ => Fit::No,
        }
    }
}

/// Globs for the names of tools, agents or models.
pub struct Names {
    patterns: Vec<Pattern>,
    options: MatchOptions,
}

impl Names {
    pub fn new(globs: &[String], intent: Intent) -> Result<Self, String> {
        let parse = |glob: &String| Pattern::new(glob).map_err(|error| format!("bad pattern `{glob}`: {}", error.msg));
        let options = MatchOptions { case_sensitive: intent == Intent::Allow, ..MatchOptions::new() };
        Ok(Self { patterns: globs.iter().map(parse).collect::<Result<_, _>>()?, options })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches_with(name, self.options))
    }
}

/// The simple commands in `line`.
pub fn commands(line: String, normalise: Normalise) -> Vec<Command> {
    let parts = normalise(&Action::Command(CommandLine { line, directory: None }));
    parts.into_iter().filter_map(|part| if let Part::Command(command) = part { Some(command) } else { None }).collect()
}

/// The word prefixes that a rule's command stands for. `npx tsc` is two commands: refusing it refuses the outer one,
/// and allowing it must allow both.
fn prefixes(line: &str, intent: Intent, normalise: Normalise) -> Result<Vec<Vec<String>>, String> {
    let bad = |problem| Err(format!("bad command `{line}`: {problem}"));
    let mut commands = commands(line.replace('*', STAR), normalise);
    let Some(first) = commands.first().filter(|first| !first.words.is_empty() && !line.trim().is_empty()) else {
        return bad("it must start with a program, as in `git push`");
    };
    if commands.iter().any(|command| command.text != first.text) {
        return bad("it must be one command; give a list for several");
    }
    if line.contains(['$', '`']) && first.opaque {
        return bad("a variable has no value here; write `*` for any word");
    }
    match intent {
        Intent::Refuse => commands.truncate(1),
        Intent::Allow if first.altered || first.opaque => {
            return bad("no rule can allow a program given by path, a script, or a command with variables set");
        }
        Intent::Allow => commands.retain(|command| !command.altered && !command.words.is_empty()),
    }
    Ok(commands.iter().map(|command| command.words.iter().map(|word| word.replace(STAR, "*")).collect()).collect())
}

fn host(pattern: &str) -> Result<String, String> {
    let is_name = pattern.chars().all(|c| c.is_ascii_alphanumeric() || "*.-_".contains(c));
    let is_ipv6 = pattern.starts_with('[') && pattern.ends_with(']');
    if pattern.is_empty() || !is_name && !is_ipv6 {
        return Err(format!(
            "bad host `{pattern}`: write only a name in ASCII, as in `example.com` or `*.example.com`"
        ));
    }
    Ok(pattern.trim_end_matches('.').to_ascii_lowercase())
}
