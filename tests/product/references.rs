//! The reference tables in docs/ hold exactly what the binary says that it takes.

use std::collections::BTreeSet;

use crate::support::mcp::Mcp;
use crate::support::*;

const AGENTS: &str = include_str!("../../docs/agents.md");
const CLI: &str = include_str!("../../docs/cli.md");
const CONFIGURATION: &str = include_str!("../../docs/configuration.md");
const MCP: &str = include_str!("../../docs/mcp.md");
const POLICIES: &str = include_str!("../../docs/policies.md");
const WATCHING: &str = include_str!("../../docs/watching.md");
const WATCHING_TOOLS: &str = include_str!("../../host/reeve/src/watch/tools.json");
const ZCODE_BRIDGE: &str = include_str!("../../docs/zcode-bridge.md");

type Names = BTreeSet<String>;

/// The cells of each row of the first table with this header, after this heading.
fn table<'a>(page: &'a str, heading: &str, header: &str) -> Vec<Vec<&'a str>> {
    let lines = page.lines().skip_while(|line| *line != heading);
    let rows = lines.skip_while(|line| !line.starts_with(&format!("| {header} |"))).skip(2);
    rows.take_while(|line| line.starts_with('|')).map(|row| row.split('|').skip(1).collect()).collect()
}

/// The names in a text's code spans, without their values and brackets: `--diff [PATH...]` is `--diff`.
fn names(text: &str) -> Vec<String> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let name = |span: &str| {
        let words = span.split(|c| !is_part(c)).filter(|word| word.contains(char::is_lowercase));
        words.collect::<Vec<_>>().join(" ")
    };
    text.split('`').skip(1).step_by(2).map(name).collect()
}

fn first_column(rows: &[Vec<&str>]) -> Names {
    rows.iter().flat_map(|row| names(row[0])).collect()
}

/// Each name of the first column, alone and with each name of the second.
fn first_two_columns(rows: &[Vec<&str>]) -> Names {
    rows.iter().flat_map(|row| names(row[0]).into_iter().flat_map(|name| with_each(&name, names(row[1])))).collect()
}

fn with_each(name: &str, parts: impl IntoIterator<Item = String>) -> Names {
    parts.into_iter().map(|part| format!("{name} {part}")).chain([name.into()]).collect()
}

#[track_caller]
fn assert_same(real: &Names, documented: &Names) {
    let (missing, invented): (Vec<_>, Vec<_>) =
        (real.difference(documented).collect(), documented.difference(real).collect());
    assert!(!real.is_empty());
    assert!(missing.is_empty() && invented.is_empty(), "not in the docs: {missing:?}; only in the docs: {invented:?}");
}

/// Every command under this one, and every option of each, as `--help` lists them.
fn commands(env: &TestEnvironment, path: &[&str]) -> Names {
    let help = env.reeve(&[path, &["--help"]].concat()).stdout;
    let section = |title| help.lines().skip_while(move |line| *line != title).skip(1);
    // A line that begins with more than two spaces continues a description.
    let below = section("Commands:").map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = below.filter(|name| !["", "help"].contains(name));
    let below: Names = below.flat_map(|name| commands(env, &[path, &[name]].concat())).collect();
    if !below.is_empty() {
        return below;
    }
    let options = section("Options:").filter_map(|line| line.get(6..)?.strip_prefix("--")?.split([' ', '[']).next());
    with_each(&path.join(" "), options.filter(|name| !["json", "help"].contains(name)).map(|name| format!("--{name}")))
}

#[test]
fn commands_and_their_options() {
    let mut documented = first_two_columns(&table(CLI, "## Commands", "Command"));
    documented.extend(with_each("run", first_column(&table(CLI, "## `run`", "Option"))));
    assert_same(&commands(&TestEnvironment::new(json!({})), &[]), &documented);
}

/// A message about an unknown key lists the valid ones.
#[track_caller]
fn assert_keys(message: &str, page: &str, heading: &str) {
    let (_, keys) = message.split_once("the valid keys are").or(message.split_once("expected one of")).expect(message);
    let keys = names(keys.lines().next().unwrap());
    assert_same(&keys.into_iter().collect(), &first_column(&table(page, heading, "Key")));
}

#[test]
fn configuration_keys() {
    let env = TestEnvironment::new(json!({}));
    for (toml_table, page, heading) in [
        ("", CONFIGURATION, "# Configuration"),
        ("[agents.a]", CONFIGURATION, "## Agents"),
        ("[[agents.a.find]]", CONFIGURATION, "### Finding a program"),
        ("[[rules]]", POLICIES, "## Rules"),
        ("[[policies]]", POLICIES, "## Policy components"),
    ] {
        std::fs::write(env.config(), format!("{toml_table}\n0 = 0")).unwrap();
        assert_keys(&env.reeve(&["agents"]).stderr, page, heading);
    }
}

#[test]
fn keys_of_a_project_of_the_acp_adapter_and_of_watching() {
    let env = TestEnvironment::new(json!({}));
    env.configure("settings.0 = 0");
    assert_keys(env.run(&["go"])["error"]["message"].as_str().unwrap(), AGENTS, "## Settings of the `acp` adapter");
    env.sh(r#"echo '0 = 0' > .reeve.toml; mkdir ~/.dsh-mcp-bridge; echo '{"0": 0}' > ~/.dsh-mcp-bridge/config.json"#);
    assert_keys(&env.reeve(&["policy", "test"]).stderr, POLICIES, "### A project's file");
    assert_keys(&env.reeve(&["setup", "watch"]).stderr, WATCHING, "## Settings");
}

fn tools_and_arguments(tools: &Value) -> Names {
    let of_tool = |tool: &Value| {
        let arguments = tool["inputSchema"]["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned());
        with_each(tool["name"].as_str().unwrap(), arguments)
    };
    tools.as_array().unwrap().iter().flat_map(of_tool).collect()
}

#[test]
fn mcp_tools_and_their_arguments() {
    let env = TestEnvironment::new(json!({}));
    for (set, page, heading) in [("tasks", MCP, "# MCP"), ("zcode", ZCODE_BRIDGE, "## The tools")] {
        let listed = Mcp::start(&mut env.command(&["mcp", "--tools", set])).request("tools/list", json!({}));
        assert_same(&tools_and_arguments(&listed["tools"]), &first_two_columns(&table(page, heading, "Tool")));
    }
    let watching = tools_and_arguments(&serde_json::from_str(WATCHING_TOOLS).unwrap());
    assert_same(&watching, &first_two_columns(&table(WATCHING, "## Tools", "Tool")));
}
