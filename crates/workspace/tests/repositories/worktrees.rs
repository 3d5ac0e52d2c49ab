use tieline_workspace::{Error, Worktree};

use crate::project::{Project, files_in, shown};

fn create(project: &Project) -> Worktree {
    Worktree::create(&project.home, &project.environment, &project.root, "job", &[]).unwrap()
}

#[test]
fn a_worktree_starts_from_the_working_tree_and_its_changes_come_back_beside_the_users() {
    let project = Project::new(
        r"mkdir src; seq 3 >src/a; for f in gone staged script folder; do echo old >$f; done; printf '.env\nbuilt\n' >.gitignore",
    );
    project.sh("echo 4 >>src/a; echo new >staged; git add staged; echo x >loose; echo key >.env; echo x >built; chmod 600 src/a");
    let (home, environment) = (&project.home, &project.environment);
    let status = project.sh("git status --short");

    let worktree = Worktree::create(home, environment, &project.root.join("src"), "job", &[".env".into()]).unwrap();
    assert_eq!(project.sh_in(&worktree.path, "git status --short"), status);
    assert_eq!(
        project.sh_in(&worktree.cwd, "git branch --show-current; cat a ../.env; test ! -e ../built"),
        "tieline/job\n1\n2\n3\n4\nkey\n"
    );
    assert!(worktree.is_empty(home, environment).unwrap());

    project.sh_in(
        &worktree.path,
        r"printf 'one\n2\n3\n4\n' >src/a; rm gone folder; git commit -qam work; chmod +x script; printf '\0' >binary; ln -s src link
          mkdir -p folder/deep; echo x >folder/deep/file; head -c 17000000 /dev/zero >large",
    );
    project.sh(r"printf '1\ntwo\n3\n4\n' >src/a");
    let changed = [
        "create: binary",
        "delete: folder",
        "create: folder/deep/file",
        "delete: gone",
        "create: large",
        "create: link",
        "modify: script",
        "modify: src/a",
    ];
    assert!(!worktree.is_empty(home, environment).unwrap());
    assert_eq!(shown(&worktree.diff(home, environment).unwrap().files), changed);

    let index = project.sh("git ls-files --stage");
    assert_eq!(shown(&worktree.apply(home, environment).unwrap()), changed);
    let found = project
        .sh("cat link/a folder/deep/file; test -x script; test ! -e gone; ls -l src/a | cut -c1-10; ls -A | wc -l");
    assert_eq!(Vec::from_iter(found.split_whitespace()), ["one", "two", "3", "4", "x", "-rw-------", "12"]);
    assert_eq!(project.root.join("large").metadata().unwrap().len(), 17_000_000);
    assert_eq!(project.sh("git ls-files --stage"), index);

    for _ in 0..2 {
        worktree.remove(home, environment).unwrap();
    }
    assert_eq!(project.sh("git branch; git worktree list | sed 1d"), "* main\n");
    assert_eq!(files_in(home.path()).len(), 0);
}

#[test]
fn a_conflict_changes_nothing() {
    for (ours, theirs, conflict) in [
        ("echo mine >b", "echo theirs >b", "b"),
        ("echo mine >b", "rm b", "b"),
        ("rm b", "echo theirs >b", "b"),
        ("echo mine >c", "echo theirs >c", "c"),
        ("echo mine >c", "mkdir c; echo theirs >c/d", "c/d"),
        ("mkdir c; echo mine >c/d", "echo theirs >c", "c"),
        ("mkdir ../outside; ln -s ../outside c", "mkdir c; echo theirs >c/d", "c/d"),
    ] {
        let project = Project::new("echo old >a; echo old >b");
        let worktree = create(&project);
        project.sh_in(&worktree.path, &format!("echo new >a; {theirs}"));
        project.sh(ours);
        let before = files_in(&project.root);
        let refusal = worktree.apply(&project.home, &project.environment).unwrap_err();
        assert!(
            matches!(&refusal, Error::Conflict(paths) if *paths == [std::path::Path::new(conflict)]),
            "{ours}: {refusal}"
        );
        assert_eq!(files_in(&project.root), before);
    }
}

#[test]
fn a_commit_that_changes_no_file_is_still_work() {
    let project = Project::new("echo old >a");
    let worktree = create(&project);
    project.sh_in(&worktree.path, "git commit -q --allow-empty -m note");
    assert!(!worktree.is_empty(&project.home, &project.environment).unwrap());
}

#[test]
fn a_repository_cannot_make_a_worktree_run_its_programs() {
    let project = Project::new("echo old >a");
    project.set_traps();
    let worktree = create(&project);
    project.sh_in(&worktree.path, "echo new >a");
    assert_eq!(shown(&worktree.apply(&project.home, &project.environment).unwrap()), ["modify: a"]);
    worktree.remove(&project.home, &project.environment).unwrap();
    assert_eq!(project.sprung_traps(), "");
}

#[test]
fn a_worktree_needs_a_repository_a_commit_and_a_free_name() {
    let project = Project::outside_git("");
    let refusal =
        |name| Worktree::create(&project.home, &project.environment, &project.root, name, &[]).unwrap_err().to_string();
    assert!(refusal("job").contains("is not in a git repository"));
    project.sh("git init -q");
    assert!(refusal("job").contains("make a first commit"));
    project.sh("git commit -q --allow-empty -m first; git branch tieline/job");
    assert!(refusal("../job").contains("cannot name a worktree"));
    assert!(refusal("job").contains("already exists"));
    project.sh("git rev-parse tieline/job");
}
