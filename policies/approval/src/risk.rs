//! The commands that confinement does not make safe, since the network is open and the directory is writable.

use reeve_sdk::pattern::Fit;
use reeve_sdk::policy::{Command, Decision, Verdict};

use crate::local::is_local;
use crate::table::{Table, closest, is_among};

const OUTWARD: &Table = &[
    ("git", "push, send-email, send-pack, lfs push, subtree push, svn dcommit"),
    ("hg", "push"),
    ("jj", "git push"),
    ("svn", "commit, ci"),
    (
        "gh glab",
        "* create, * merge, * close, * reopen, * edit, * delete, * comment, * review, * ready, * upload, * set, \
         * add, * fork, * rename, * archive, * transfer, * sync, * run, * rerun, * cancel, * enable, * disable, \
         * approve, * note, * update, api -X, api --method, api -f, api -F, api --field, api --raw-field, api --input",
    ),
    ("npm pnpm yarn bun", "publish, unpublish, deprecate, dist-tag, owner, npm publish"),
    ("cargo", "publish, yank, owner, release"),
    ("uv poetry pdm hatch flit deno lerna changeset vsce maturin", "publish"),
    ("twine", "upload"),
    ("gem nuget", "push, yank"),
    ("dotnet", "nuget push"),
    ("docker podman buildah", "push, image push, manifest push, compose push"),
    ("kubectl oc", "apply, create, delete, edit, patch, replace, scale, rollout, set, drain, exec, run, cp, label"),
    ("helm", "install, upgrade, uninstall, delete, rollback, push"),
    ("terraform tofu terragrunt", "apply, destroy, import, state rm, state mv, state push"),
    ("pulumi", "up, destroy"),
    ("cdk sam serverless sls fly flyctl firebase netlify wrangler railway", "deploy, * deploy, destroy, publish, up"),
    ("aws gcloud gsutil az heroku vercel ansible ansible-playbook semantic-release goreleaser", ""),
    ("ssh scp sftp ftp rclone mail sendmail", ""),
    ("rsync", "*:*, * *:*, * * *:*"),
];

/// Outward only when written out. These programs build far more often, so `make -j$(nproc)` must raise no question.
const OUTWARD_BUILDS: &Table = &[
    ("npm pnpm yarn bun", "run deploy*, run publish*, run release, deploy*, release"),
    ("make just task rake mvn mvnw gradle gradlew", "deploy, publish, * deploy, * publish"),
    ("python python3", "-m twine upload"),
    ("docker podman", "--push"),
];

/// Outward too, unless they go to this machine.
const UPLOADS: &Table = &[
    (
        "curl",
        "-d, --data*, --json, -F, --form*, -T, --upload-file, -X P*, -X DELETE, -XP*, -XDELETE, --request P*, \
         --request DELETE",
    ),
    ("wget", "--post-data, --post-file, --body-data, --body-file, --method"),
];

const DISCARDING: &Table = &[
    (
        "git",
        "reset --hard, reset --merge, checkout -f, checkout --force, checkout -B, checkout --, checkout ., \
         checkout * ., switch -f, switch --force, switch --discard-changes, switch -C, stash drop, stash clear, \
         branch -D, branch -M, branch -f, branch --force, reflog expire, reflog delete, update-ref -d, gc --prune, \
         prune, filter-branch, filter-repo, worktree remove -f, worktree remove --force",
    ),
    ("hg", "revert, purge, strip, update -C, update --clean"),
    ("svn", "revert"),
    ("jj", "abandon, restore"),
];

/// These discard work unless a flag keeps them from it.
const DISCARDING_BY_DEFAULT: &Table = &[("git", "clean, restore")];
const KEEPING: &Table = &[("git", "clean -n, clean --dry-run, restore --staged, restore -S")];
const DISCARDING_AFTER_ALL: &Table = &[("git", "restore --worktree, restore -W")];

const DOWNLOADERS: &str = "curl wget fetch http nc";
const INTERPRETERS: &str = "python python3 node deno bun ruby perl php lua";

/// The question to put before `command` runs, if there is one. With `is_isolated`, git can discard only a copy.
pub fn question(command: &Command, is_isolated: bool) -> Option<Verdict> {
    let ask = |rule, reason: &str| Some(Verdict::new(Decision::Ask, rule, reason));
    if runs_download(command) {
        return ask("run-download", "It runs code straight from the network. Save the file and read it first.");
    }
    let uploads = if is_local(command) { Fit::No } else { closest(UPLOADS, command) };
    let builds = Fit::from(closest(OUTWARD_BUILDS, command) == Fit::Yes);
    let is_harmless = is_isolated && command.words.first().is_some_and(|program| program == "git");
    let discards = if is_harmless { Fit::No } else { discards(command) };
    match (closest(OUTWARD, command).max(uploads).max(builds), discards) {
        (Fit::Yes, _) => ask("outward", "It acts beyond this machine."),
        (_, Fit::Yes) => ask("discard", "It throws work away. Commit or stash that work, or edit the files back."),
        (Fit::No, Fit::No) => None,
        _ => ask("opaque", "It might push, publish or discard work. Write it out without variables or eval."),
    }
}

fn discards(command: &Command) -> Fit {
    let is_kept = !command.opaque && closest(KEEPING, command) == Fit::Yes;
    let by_default = closest(if is_kept { DISCARDING_AFTER_ALL } else { DISCARDING_BY_DEFAULT }, command);
    closest(DISCARDING, command).max(by_default).max(checks_out_file(command).into())
}

/// Only an extension tells a file from a branch in `git checkout NAME`.
fn checks_out_file(command: &Command) -> bool {
    let has_extension =
        |name: &String| name.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    closest(&[("git", "checkout")], command) == Fit::Yes
        && !command.words.iter().any(|word| word == "-b")
        && command.words.iter().any(has_extension)
}

/// An interpreter that is given a script of its own only takes the download as data.
fn runs_download(command: &Command) -> bool {
    let runs_input = match &command.words[..] {
        [] => true,
        [program, arguments @ ..] => {
            let script = arguments.iter().find(|word| *word == "-" || !word.starts_with('-') && *word != "run");
            is_among(INTERPRETERS, program) && script.is_none_or(|script| script == "-" || script.starts_with("/dev/"))
        }
    };
    runs_input && command.fed_by.iter().any(|program| is_among(DOWNLOADERS, program))
}
