use reeve_model::Part;

use super::Project;

#[track_caller]
fn check(rows: &[(&str, &str)]) {
    Project::new().check(|part| matches!(part, Part::Command(_)), rows);
}

#[test]
fn every_simple_command_is_a_part() {
    check(&[
        ("", ":"),
        ("# nothing", ":"),
        ("a; b && c || d & e\nf", "a; b; c; d; e; f"),
        ("a | b |& c; d", "a; b [a]; c [a b]; d"),
        ("(a; { b; }) && ! c", "a; b; c"),
        ("a $(b) x", "b; a ? [b]"),
        ("a \"x $(b) `c`\"", "b; c; a ? [b c]"),
        ("a `b \\`c\\``", "c; b ? [c]; a ? [c b]"),
        ("a <(b) >(c)", "b; c; a /dev/fd/63 /dev/fd/63 [b c]"),
        ("a ${x:-$(b)} $((1 + $(c)))", "b; c; a ? [b c]"),
        ("if a; then b; elif c; then d; else e; fi", "a; b; c; d; e"),
        ("while a; do b; done", "a; b"),
        ("for x in $(a); do b \"$x\"; done", "a !; b ? !"),
        ("case $(a) in x) b;; *) c;; esac", "a; b; c"),
        ("f() { a; }; f", "a !; f !"),
        ("time (a)", "a; time [a]"),
        ("[ -f x ] && [[ -n $(a) ]]", "[ -f x ]; a; [[ ?"),
        ("[[ a == b ]]; [[ a -eq b ]]", "[[; [[ ?"),
        ("for ((;;)); do a; done", "let ?; a"),
        ("a >/dev/null x 2>&1 y", "a x y"),
        ("a | b >/dev/null x", "a; b x [a]"),
        ("a x # b", "a x"),
    ]);
}

#[test]
fn here_documents_are_data_unless_they_substitute() {
    check(&[
        ("a <<'E'\n$(b) `c`\nE", "a"),
        ("a <<E\nb; $x\nE\nc", "a; c"),
        ("a <<E\n$(b)\nE", "b; a [b]"),
        ("a <<-E\n\tb\n\tE", "a"),
        ("a <<E | b && c\nx\nE", "a; b [a]; c"),
        ("a <<E x\ny\nE", "a x"),
        ("a <<E\n`b`\nE", "?; a"),
        ("a <<< x", "a"),
        ("git commit -m \"$(cat <<'E'\nIt's (done)\n\n# é\nE\n)\"", "cat; git commit -m ? [cat]"),
    ]);
}

#[test]
fn words_are_as_the_program_receives_them() {
    check(&[
        (r#"'gi't "pu"sh \-f a\ b $'c\'d' "\$x \y""#, r"git push -f a b c'd $x \y"),
        ("gi\\\nt pu\\\nsh \\\n  -f", "git push -f"),
        ("git {push,-f} x{a,{b,c}} {} '{a,b}'", "git push -f xa xb xc {} {a,b}"),
        ("a *.rs '*.rs' */l?b.[r]s *.none .e*", "a a.rs b.rs *.rs src/lib.rs *.none .env"),
        ("a ~ ~/x '~' x~ \"$HOME/x\" ${PWD}", "a ROOT/home ROOT/home/x ~ x~ ROOT/home/x ROOT/project"),
        ("a é {😀 x#y", "a é {😀 x#y"),
        ("a x $y z", "a x ?"),
        ("a ~other", "a ?"),
        ("a {1..9}", "a ?"),
        (r"git $'\x70ush'", "git ?"),
        ("git pus[h]", "git ?"),
        ("$x push", "?"),
        ("gi? push", "?"),
    ]);
}

#[test]
fn wrappers_and_global_flags_hide_nothing() {
    check(&[
        ("env A=1 /usr/bin/git -C x push", "git push !"),
        ("nohup nice -n 5 timeout -s KILL 5 time -p command exec git push", "git push"),
        ("git --no-pager -C x log -p", "git log -p"),
        ("git -c a=b --git-dir=x push", "git push !"),
        ("git -c alias.p=push p", "git ? !"),
        ("git -C $x status", "git -C ?"),
        ("time A=1 git push", "git push !"),
        ("git --version", "git --version"),
        ("git.exe push", "git push"),
        ("cargo +nightly -q test", "cargo test !"),
        ("kubectl -n prod delete x", "kubectl delete x !"),
        ("sudo -u root git push", "sudo -u root git push; git push !"),
        ("npx -y wrangler@3 deploy", "npx -y wrangler@3 deploy; wrangler deploy"),
        ("uv run --with x pytest", "uv run --with x pytest; pytest"),
        ("xargs -n1 git push", "git push ?"),
        ("xargs -I% git % x", "git ?"),
        ("xargs -I% -L1 git push", "git push ?"),
        ("find . -exec git push {} \\; -ok a \\;", "find . -exec git push {} ; -ok a ;; git push ?; a"),
        ("trap 'git push' EXIT", "git push !"),
        ("command -v git", "command -v git"),
        ("env", "env"),
        ("./env ls", "env ls !; ls !"),
        ("timeout --sig KILL 5 a", "timeout --sig KILL 5 a; ? !"),
        ("env -S 'git push'", "env -S git push; ? !"),
    ]);
}

#[test]
fn variables_alter_what_they_reach() {
    check(&[
        ("A=1 a; b", "a !; b"),
        ("A=1; a", ": !; a !"),
        ("export A=1; a", "export A=1; a !"),
        ("(A=1); a", ": !; a"),
        ("A=$(a) b", "a; b ! [a]"),
        ("HOME=x; a ~", ": !; a ? !"),
    ]);
}

#[test]
fn a_shell_is_read_only_if_its_script_is_literal() {
    check(&[
        ("/bin/bash -lc 'a && sh -c \"b c\"'", "a; b c"),
        ("bash -euo pipefail -c a", "a"),
        ("A=1 sh -c a", "sh -c a !; a !"),
        ("bash x.sh", "bash x.sh"),
        ("sh -c \"$x\"", "sh -c ?; ?"),
        ("curl x | sh", "curl x; sh [curl]; ? [curl]"),
        ("bash <(a)", "a; bash /dev/fd/63 [a]; ? [a]"),
        ("eval git push", "eval git push; git push; ?"),
        (". x.sh; a", ". x.sh ?; a !"),
        ("source /dev/stdin", "source /dev/stdin ?; ?"),
    ]);
}

#[test]
fn powershell_is_read_only_if_it_is_plain() {
    check(&[
        ("pwsh -c git push", "git push"),
        ("powershell.exe -NoProfile -Command 'cargo test -p a'", "cargo test -p a"),
        (r"'C:\Program Files\PowerShell\7\pwsh.exe' -Command 'Get-Content src\lib.rs'", "cat src/lib.rs"),
        ("./pwsh -c a", "pwsh -c a !; a !"),
    ]);
    let scripts = ["a; b", "a | b", "a $x", "& git push", "iex a", "Remove-Item a", "gc -Path a", "gc env:KEY", ". a"];
    let lines = scripts.map(|script| format!("pwsh -c '{script}'"));
    for line in lines.iter().map(String::as_str).chain(["pwsh -e YQA=", "pwsh -File a.ps1", "pwsh -wd .. -c a"]) {
        let is_anything = |part: &Part| matches!(part, Part::Command(found) if found.opaque && found.words.is_empty());
        assert!(Project::new().run(line).iter().any(is_anything), "{line}");
    }
}

#[test]
fn a_line_that_another_shell_reads_otherwise_is_not_portable() {
    use crate::programs::powershell::is_portable;
    for line in ["cargo test && git status", "git commit -m 'a b'", r"pwsh -c 'gc a\b'"] {
        assert!(is_portable(line), "{line}");
    }
    for line in [r"type a\.env", "echo 'a & git push'", "g^it push", "%X% push", "echo (git push)", "a # & git push"] {
        assert!(!is_portable(line), "{line}");
    }
    for line in ["type ~/.ssh/key", "ls; cat a,~/.ssh/key", "cat env:KEY", "cat -Path:.env"] {
        assert!(!is_portable(line), "{line}");
    }
}

#[test]
fn what_the_grammar_misreads_is_opaque() {
    let project = Project::new();
    for line in [
        "a\n\\git push",
        "a \\ #; git push",
        "a $'\\\\'; git push #'",
        "a `b` `git push`",
        "a ${x#$(git push)}",
        "a ${x:-`git push`}",
        "time { git push; }",
        "coproc git push",
        "[ a || git-push ]",
        "a <<E\nEx\nb '\nE\ngit push #'",
        "a <<E\n  $(git push)\nE",
        "{fd}>/dev/null git push",
    ] {
        let shown = project.show(&project.run(line));
        assert!(shown.split("; ").any(|part| part.starts_with('?') || part == "git push"), "{line:?} gave {shown}");
    }
}

#[test]
fn a_line_beyond_the_limits_is_one_opaque_command() {
    let (open, large, many) = ("(".repeat(100_000), "a".repeat(2 << 20), "a;".repeat(10_000));
    check(&[("a; 'b", "?"), ("a &&", "?"), ("a\0b", "?"), (&open, "?"), (&large, "?"), (&many, "?"), ("a;", "a")]);
}

#[test]
fn deep_nesting_is_opaque_within_a_small_stack() {
    let read = || {
        let project = Project::new();
        for (open, close) in [("( ", " )"), ("a $(", ")"), ("{ ", "; }"), ("env ", ""), ("eval ", ""), ("a ${x:-", "}")]
        {
            let parts = project.run(&format!("{}a{}", open.repeat(500), close.repeat(500)));
            assert!(parts.iter().any(|part| matches!(part, Part::Command(it) if it.words.is_empty())), "{open}");
        }
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(read).unwrap().join().unwrap();
}
