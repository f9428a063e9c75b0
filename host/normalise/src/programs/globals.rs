//! The flags that programs take before their subcommand.

use std::borrow::Cow;

use super::is_among;
use super::options::{self, Flag, Takes};
use crate::word::Word;

const GLOBAL_FLAGS: &[(&str, &str)] = &[
    (
        "git",
        "-C/ -P --no-pager --no-optional-locks --no-replace-objects --no-lazy-fetch --no-advice --literal-pathspecs \
         --glob-pathspecs --noglob-pathspecs --icase-pathspecs !-p !--paginate !--bare !-c= !--config-env= \
         !--git-dir= !--work-tree= !--namespace= !--attr-source= !--exec-path?",
    ),
    ("cargo", "-C/ -q --quiet -v --verbose --locked --offline --frozen --color= !--config= !-Z="),
    (
        "npm",
        "-s --silent -q --quiet -y --yes --loglevel= -w= --workspace= --workspaces !-g !--global !--prefix= \
         !--registry= !--userconfig= !--cache=",
    ),
    ("pnpm", "-C/ --dir/ -s --silent -r --recursive -w --workspace-root -F= --filter= !-g !--global !--registry="),
    ("yarn bun", "--cwd/ -s --silent --verbose --offline"),
    (
        "pip pip3",
        "-q --quiet -v --verbose --no-input --no-cache-dir --disable-pip-version-check !--isolated !--python= \
         !--proxy=",
    ),
    ("uv poetry", "--directory/ -C/ -q --quiet -v --verbose --offline --no-cache !--project= !--config-file="),
    ("go", "-C/"),
    (
        "docker podman",
        "-D --debug -l= --log-level= !-H= !--host= !-c= !--context= !--config= !--tls !--tlsverify !--tlscacert= \
         !--tlscert= !--tlskey=",
    ),
    (
        "kubectl oc helm",
        "-v= --debug --request-timeout= !-n= !--namespace= !--context= !--kube-context= !--kubeconfig= !--cluster= \
         !--user= !-s= !--server= !--token= !--as= !--insecure-skip-tls-verify",
    ),
    ("gh glab", "!-R= !--repo="),
    ("terraform tofu", "-chdir/"),
    ("aws", "--debug --no-cli-pager --no-paginate --output= --query= !--profile= !--region= !--endpoint-url="),
    ("gcloud", "-q --quiet --format= --verbosity= !--project= !--account= !--configuration="),
    ("hg", "--cwd/ -q --quiet -v --verbose -y !-R= !--repository= !--config="),
    ("systemctl", "-q --quiet --no-pager !--user !--system !-H= !--host="),
];

/// The global flags, and the arguments from the subcommand on. It stops at a flag that it does not know, and leaves a
/// command with no subcommand as it is.
pub(crate) fn split<'w>(program: &str, arguments: &'w [Word]) -> (Vec<Flag>, Cow<'w, [Word]>) {
    let mut flags = Vec::new();
    let Some((_, specification)) = GLOBAL_FLAGS.iter().find(|(names, _)| is_among(names, program)) else {
        return (flags, arguments.into());
    };
    let mut rest = arguments;
    if let [toolchain, after @ ..] = rest
        && program == "cargo"
        && toolchain.text.starts_with('+')
        && !toolchain.is_spread()
    {
        flags.push(Flag { name: "+".into(), takes: Some(Takes::Attached), alters: true, value: None });
        rest = after;
    }
    let mut next = Vec::new();
    while let Some(after) = options::take(specification, rest, &mut next)
        && next.iter().all(|flag| flag.takes.is_some())
    {
        flags.append(&mut next);
        rest = after;
    }

    match rest.first() {
        None => (Vec::new(), arguments.into()),
        Some(subcommand) if subcommand.certain().is_none() || flags.iter().any(may_define_alias) => {
            (flags, vec![Word::spread()].into())
        }
        Some(_) => (flags, rest.into()),
    }
}

/// After `git -c alias.x=push`, the subcommand says nothing.
fn may_define_alias(flag: &Flag) -> bool {
    is_among("-c --config --config-env", &flag.name)
        && flag.value.as_ref().is_some_and(|setting| {
            setting.text.to_ascii_lowercase().starts_with("alias.")
                || setting.known().is_none() && !setting.text.contains('=')
        })
}
