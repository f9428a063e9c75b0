use std::os::unix::fs::symlink;
use std::path::Path;

use reeve_model::{Action, Part};

use super::Project;
use crate::resolve;

fn linked() -> Project {
    let project = Project::new();
    for (name, target) in [
        ("deep", "src/deep"),
        ("out", &format!("{}/home", project.root)),
        ("first", "second"),
        ("second", ".env"),
        ("dangling", "../home/new"),
        ("loop", "loop"),
    ] {
        symlink(target, format!("{}/project/{name}", project.root)).unwrap();
    }
    project
}

#[test]
fn a_path_leads_where_the_system_would_take_it() {
    let project = linked();
    for (path, expected) in [
        ("", "write ."),
        ("./src//new/../x", "write src/x"),
        ("../project/x", "write x"),
        ("../project2/x", "write ROOT/project2/x"),
        ("~/x", "write ROOT/home/x"),
        ("/../../reeve-x", "write /reeve-x"),
        ("/proc/self/cwd/x", "write x"),
        ("deep/new", "write src/deep/new via ROOT/project/deep/new"),
        ("deep/../x", "write src/x"),
        ("missing/../out/x", "write ROOT/home/x via ROOT/project/out/x"),
        ("first", "write .env via ROOT/project/first ROOT/project/second"),
        ("dangling", "write ROOT/home/new via ROOT/project/dangling"),
        ("loop/x", "write loop/x via ROOT/project/loop/x"),
    ] {
        let parts = project.normaliser.normalise(&Action::Write { path: path.into() });
        assert_eq!(project.show(&parts), expected, "{path}");
    }
    assert_eq!(resolve(&Path::new(&project.root).join("project/out/x")), format!("{}/home/x", project.root));
}

#[test]
fn commands_treat_links_as_their_programs_do() {
    linked().check(
        |part| !matches!(part, Part::Command(_)),
        &[
            ("rm out", "delete out"),
            ("rm -r out/", "delete ROOT/home via ROOT/project/out"),
            ("ln -sfn x out", "write out"),
            ("cd deep && rm ../x", "delete src/x"),
            ("cd deep/.. && rm x", "delete x"),
        ],
    );
}

#[test]
fn a_path_too_long_to_follow_is_unknown() {
    let project = Project::new();
    let name = "d".repeat(200);
    // Each `next` leads one level down, so a short spelling reaches any depth.
    let mut deep = Path::new(&project.root).join("project");
    for _ in 0..22 {
        std::fs::create_dir(deep.join(&name)).unwrap();
        symlink(&name, deep.join("next")).unwrap();
        deep.push("next");
    }
    symlink(format!("{}/home", project.root), deep.join("out")).unwrap();
    let out = format!("{}out", "next/".repeat(22));
    assert!(Path::new(&project.root).join("project").join(&out).is_dir());

    let is_unknown = |parts: Vec<Part>| parts.iter().any(|part| matches!(part, Part::Unknown { .. }));
    for path in [format!("{out}/x"), format!("{out}/{}x", "../".repeat(23))] {
        assert!(is_unknown(project.normaliser.normalise(&Action::Write { path: path.clone() })));
        assert!(is_unknown(project.run(&format!("cat {path}"))));
    }
    assert!(is_unknown(project.run(&format!("{}ls out", format!("cd {name} && ").repeat(22)))));
    assert!(!is_unknown(project.run("cat next/next/x")));
}

proptest::proptest! {
    #[test]
    fn a_path_resolves_as_the_system_resolves_it(path in r"((src|deep|up|down|out|loop|\.|\.\.|)/){0,7}(a\.rs|src|up|out)") {
        let project = Project::new();
        let directory = std::path::Path::new(&project.root).join("project");
        for (link, target) in [("src/up", ".."), ("down", "src/deep"), ("out", "../home"), ("loop", "loop")] {
            std::os::unix::fs::symlink(target, directory.join(link)).unwrap();
        }
        let ours = crate::resolve(&directory.join(&path));
        match directory.join(&path).canonicalize() {
            Ok(real) => proptest::prop_assert_eq!(std::path::Path::new(&ours), real),
            Err(_) => proptest::prop_assert!(!ours.split('/').any(|name| name == "..")),
        }
    }
}
