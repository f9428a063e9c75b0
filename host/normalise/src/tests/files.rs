use reeve_model::{Action, Part};

use super::Project;

/// Of the commands, only those that stand for unnamed files are shown.
fn is_file(part: &Part) -> bool {
    !matches!(part, Part::Command(it) if it.words != ["<"] && it.words != [">"])
}

#[track_caller]
fn check(rows: &[(&str, &str)]) {
    Project::new().check(is_file, rows);
}

#[test]
fn redirections_read_and_write() {
    check(&[
        ("a <i >o >>p 2>q &>r >|s >&t", "read i; write o; write p; write q; write r; write s; write t"),
        ("a >/dev/null 2>&1 >&2 <&0 2>&- >/dev/stderr > >(b)", ""),
        (">o", "write o"),
        ("{ a; } >o; while b; do c; done <i", "write o; read i"),
        ("cat >o <<E\nx\nE", "write o"),
        ("cat <<E >o\nx\nE", "write o"),
        ("a $(<i)", "read i"),
        ("[ a > o ]", "write o"),
        ("a >~/o", "write ROOT/home/o"),
        ("a >\"$o\" <$i", "< ?; > ?"),
    ]);
}

#[test]
fn cd_moves_later_paths() {
    check(&[
        ("cd src && a >o", "write src/o"),
        ("cd src; cd deep\nrm ../x", "delete src/x"),
        ("cd src >o || exit; rm x", "write o; delete src/x"),
        ("cd; rm x", "delete ROOT/home/x"),
        ("builtin cd src; rm x", "delete src/x"),
        ("(cd src); cd src | a; cd src & sh -c 'cd src'; rm x", "delete x"),
        ("mkdir new && cd new && { a; rm x; }", "delete new/x"),
        ("env -C src rm x; git -C src rm y; rm z", "delete src/x; delete src/y; delete z"),
        ("cd missing; rm x", "> ?"),
        ("a && cd src; rm x", "> ?"),
        ("a || cd src && rm x", "> ?"),
        ("if a; then cd src; fi; rm x", "> ?"),
        ("while a; do rm x; cd src; done", "delete x; > ?"),
        ("cd \"$d\" && rm x ~/y", "delete ROOT/home/y; > ?"),
        ("cd - && cat x", "< ?"),
    ]);

    let project = Project::new();
    let parts = project.normaliser.normalise(&Action::Command { line: "rm x".into(), directory: Some("src".into()) });
    assert_eq!(project.show(&parts), "rm x; delete src/x");
}

#[test]
fn only_operands_that_are_files_are_read() {
    check(&[
        ("cat a - -n -- -b", "read a; read -b"),
        ("head -n 5 a; tail -n5 b; head -5 c", "read a; read b; read c"),
        ("grep -A 2 .env a", "read a"),
        ("grep -rne x a -f p", "read p; read a"),
        ("grep x", ""),
        ("rg -g '*.env' -t rust .env", "read ."),
        ("rg --files src", "read src"),
        ("sed -n 1,5p a", "read a"),
        ("awk -F : '{print}' x=1 a", "read a"),
        ("jq --arg k v .env a", "read a"),
        ("cut -d ' ' -f 1 a", "read a"),
        ("ls -la .env src; stat .env; echo .env", "read src"),
        ("find src -name .env", "read src"),
        ("git diff HEAD a.rs; git diff --stat b.rs", "read a.rs"),
        ("cat *.rs .e*", "read a.rs; read b.rs; read .env"),
        ("diff <(a) b", "read b"),
        ("cat \"$f\"", "< ?"),
    ]);
}

#[test]
fn no_flag_or_glob_hides_a_file() {
    check(&[
        ("jq -n --rawfile k a --slurpfile l b .", "read a; read b"),
        ("jq -R . .env --args x", "read .env"),
        ("git blame -n .env; git diff --cached a.rs; git rm -n b.rs", "read .env; read a.rs"),
        ("git diff --stat -p a.rs", "read a.rs"),
        ("grep --rege=x a; grep --binary x b", "read a; read b"),
        ("diff --from=a b; cp --target=d c", "read a; read b; read c; write d/c"),
        ("cat a --help; rm b --version", "read a; delete b"),
        ("cat .?/a", "< ?"),
        ("grep -r x .*", "read .env; < ?"),
        ("cat .[!.]* .??*", "read .env; read .env"),
        ("cat */lib.rs .s*/a", "read src/lib.rs; read .s*/a"),
    ]);
}

#[test]
fn a_file_in_gits_history_is_read() {
    let project = Project::new();
    std::fs::create_dir(format!("{}/project/.git", project.root)).unwrap();
    project.check(
        is_file,
        &[
            ("git show HEAD:.env :a :0:b", "read .env; read a; read b"),
            ("git cat-file -p HEAD:.env; git cat-file blob v1:gone", "read .env; read gone"),
            ("git show 'main@{1 day ago 10:00}:a:b'", "read a:b"),
            ("cd src && git show HEAD:a HEAD:./b HEAD:../c", "read a; read src/b; read c"),
            ("git show --format=%h:%s -S a:b HEAD ':/fix: a' 'HEAD^{/fix: a}'", ""),
            ("git cat-file -e HEAD:.env", ""),
            ("git show \"$rev:.env\"; git cat-file --batch", "< ?; < ?"),
        ],
    );
}

#[test]
fn file_commands_write_and_delete() {
    check(&[
        ("sed -i s/a/b/ f", "read f; write f"),
        ("sed -Ei.bak -e s/a/b/ f", "read f; write f"),
        ("sed -i '' s/a/b/ f", "read f; write f"),
        ("perl -pi -e s/a/b/ f; perl x.pl g", "read f; write f"),
        ("a | tee -a o p", "write o; write p"),
        ("touch -r a -d now o", "write o"),
        ("sort -o o i; uniq j p", "write o; read i; read j; write p"),
        ("dd if=i of=o bs=1", "read i; write o"),
        ("chmod +x a; chmod -x b", "write a; write b"),
        ("cp a b", "read a; write b"),
        ("cp -r x/a src", "read x/a; write src/a"),
        ("cp -t d a; cp -T b src", "read a; write d/a; read b; write src"),
        ("mv a b d", "read a; delete a; write d/a; read b; delete b; write d/b"),
        ("ln -s /etc/hosts l", "write l"),
        ("rm -rf src/* {x,y}", "delete src/deep; delete src/lib.rs; delete x; delete y"),
        ("git rm a; git rm --cached b; rm --help c; mkdir d", "delete a"),
        ("find . -delete", "read .; > ?"),
        ("xargs rm", "> ?"),
    ]);
}

#[test]
fn downloads_are_fetches() {
    check(&[
        ("curl -fsSL -H 'A: b.c' -o o https://Example.com/x", "write o; fetch example.com"),
        ("wget -qO- example.com:80/x", "fetch example.com"),
        ("curl \"$url\"", "fetch ?"),
        ("curl -d @a -d b@c -d @- --data-urlencode n@d -F 'n=@e;type=x' x.org", "read a; read d; read e; fetch x.org"),
    ]);

    let project = Project::new();
    for (url, expected) in [
        ("https://good.com@EVIL.com.:8080/good.com", "fetch evil.com"),
        ("https://%65vil.com#@good.com", "fetch evil.com"),
        ("localhost:3000/x", "fetch localhost"),
        ("http://[::1]/", "fetch [::1]"),
        ("https://good.com\\@evil.com", "fetch ?"),
        ("how to parse", "fetch ?"),
        (&format!("file:///{}/project/%2Eenv", project.root.trim_start_matches('/')), "read .env"),
    ] {
        assert_eq!(project.show(&project.normaliser.normalise(&Action::Fetch { url: url.into() })), expected, "{url}");
    }
}
