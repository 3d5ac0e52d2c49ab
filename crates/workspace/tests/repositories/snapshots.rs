use std::fs;

use tieline_workspace::{Diff, Snapshots, release_snapshots, snapshot_owners};

use crate::project::{Project, files_in, shown};

fn diff_of(project: &Project, script: &str) -> Diff {
    let snapshots = project.snapshots();
    let before = snapshots.take("thread").unwrap();
    project.sh(script);
    let after = snapshots.take("thread").unwrap();
    assert_eq!(snapshots.take("thread").unwrap(), after);
    snapshots.diff(&before, &after).unwrap()
}

#[test]
fn every_kind_of_change_is_seen_and_the_repository_is_left_as_it_was() {
    let project = Project::new(
        "for f in text gone script dirty staged folder same; do echo old >$f; done; echo 'built/' >.gitignore",
    );
    project.sh("echo mine >>dirty; git stash -q; echo mine >>dirty; echo mine >>staged; git add staged; echo x >loose
                echo '*.tmp' >>.git/info/exclude; echo '*.bak' >~/ignore; git config --global core.excludesFile '~/ignore'");
    let repository = files_in(&project.root.join(".git"));

    let diff = diff_of(
        &project,
        r"echo new >text; rm gone; chmod +x script; printf '\0\1' >binary; ln -s text link; touch same a.tmp a.bak
          rm folder; mkdir folder built; echo x >folder/inner; echo x >built/out; echo x >'-né *w'; mkfifo pipe",
    );
    assert_eq!(
        shown(&diff.files),
        [
            "create: -né *w",
            "create: binary",
            "delete: folder",
            "create: folder/inner",
            "delete: gone",
            "create: link",
            "modify: script",
            "modify: text"
        ]
    );
    assert!(diff.patch.contains("--- a/text\n+++ b/text\n@@ -1 +1 @@\n-old\n+new\n"), "{}", diff.patch);
    assert!(diff.patch.contains("new mode 100755") && diff.patch.contains("b/binary differ"), "{}", diff.patch);
    assert_eq!(files_in(&project.root.join(".git")), repository);
}

#[test]
fn a_snapshot_holds_the_bytes_on_disk_whatever_git_made_of_them() {
    let project = Project::new(
        r"git config filter.up.clean 'tr a-z A-Z'; printf 'crlf text\nup filter=up\nbuilt\n' >.gitattributes
          printf 'old\r\n' >crlf; for f in up assumed skipped built; do echo old >$f; done; touch -t 200101010101 *",
    );
    project.sh("git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped
                echo built >.gitignore; echo more >>built; git update-index --split-index");
    let diff = diff_of(&project, "for f in crlf up assumed skipped built; do echo new >$f; done");
    let removed = diff.patch.split('\n').filter(|line| line.starts_with('-') && !line.starts_with("---"));
    assert_eq!(Vec::from_iter(removed), ["-old", "-old", "-more", "-old\r", "-old", "-old"]);
}

#[test]
fn unusual_repositories_work_too() {
    for setup in [
        "git init -q; mkdir a; echo old >a/f",
        "git init -q --object-format=sha256; mkdir a; echo old >a/f; git add .; git commit -qm 1",
        "git init -q; mkdir a b; echo old >a/f; echo x >b/f; git add .; git commit -qm 1; git sparse-checkout set --sparse-index a",
        "git init -q -b m; mkdir a; echo 1 >a/f; git add .; git commit -qm 1; git switch -qc o; echo 2 >a/f; git commit -qam 2
         git switch -q m; echo 3 >a/f; git commit -qam 3; ! git merge o; echo old >a/f",
        "git init -q; git init -q a; echo old >a/f; git -C a add .; git -C a commit -qm 1; git add a; git commit -qm 1",
        "git init -q; git init -q a; git init -q a/b; echo old >a/f; echo x >a/b/g",
    ] {
        let diff = diff_of(&Project::outside_git(setup), "echo new >a/f");
        assert_eq!(shown(&diff.files), ["modify: a/f"], "{setup}");
        assert!(diff.patch.ends_with("-old\n+new\n"), "{setup}: {}", diff.patch);
    }
}

#[test]
fn a_repository_cannot_make_a_snapshot_run_its_programs() {
    let project = Project::new("echo old >file");
    project.set_traps();
    assert_eq!(shown(&diff_of(&project, "echo new >file").files), ["modify: file"]);
    assert_eq!(project.sprung_traps(), "");
    project.sh("git status");
    assert_ne!(project.sprung_traps(), "");
}

#[test]
fn a_large_file_is_named_but_not_stored() {
    let project = Project::new("echo old >grows; echo old >small");
    project.sh("head -c 17000000 /dev/urandom >large; cp large still; cp large replaced");
    let diff = diff_of(
        &project,
        "cp large grows; echo x >>large; echo new >small; rm replaced; mkdir replaced; touch replaced/a",
    );
    assert_eq!(
        shown(&diff.files),
        ["modify: grows", "modify: large", "delete: replaced", "create: replaced/a", "modify: small"]
    );
    assert!(diff.patch.ends_with("-old\n+new\n") && !diff.patch.contains("large"), "{}", diff.patch);
    assert!(files_in(project.home.path()).values().map(Vec::len).sum::<usize>() < 100_000);
}

#[test]
fn a_long_patch_is_cut_and_says_so() {
    let diff = diff_of(&Project::new(""), "seq 1000000 >a; echo x >b");
    assert!(diff.truncated && diff.patch.len() <= Diff::MAX_BYTES && diff.patch.ends_with('\n'));
    assert_eq!(shown(&diff.files), ["create: a", "create: b"]);
}

#[test]
fn outside_git_changes_are_listed_and_no_content_is_copied() {
    let project = Project::outside_git("echo old >text; echo old >gone; echo old >same; mkdir .git");
    let diff = diff_of(&project, "echo newer >text; rm gone; mkdir a; echo x >a/b");
    assert_eq!(shown(&diff.files), ["create: a/b", "delete: gone", "modify: text"]);
    assert_eq!(diff.patch, "");
    assert!(!stored_text(&project).contains("newer"));

    (0..20_000).for_each(|number| fs::write(project.root.join(number.to_string()), "").unwrap());
    let refusal = project.snapshots().take("thread").unwrap_err().to_string();
    assert!(refusal.ends_with("is outside git and has more than 20000 files"), "{refusal}");
}

fn stored_text(project: &Project) -> String {
    project.sh_in(&project.home.snapshots(), "git --git-dir=$(echo */git) cat-file --batch-all-objects --batch")
}

#[test]
fn a_home_under_git_keeps_its_logins_out_of_snapshots() {
    let project = Project::outside_git(
        "cd; git init -q; mkdir .claude .codex; echo secret | tee .claude/a .codex/auth.json .claude.json",
    );
    let snapshots = Snapshots::open(&project.home, &project.environment, &project.root).unwrap();
    assert_eq!(snapshots.take("thread").unwrap(), snapshots.take("thread").unwrap());
    let stored = stored_text(&project);
    assert!(stored.contains("a@example.test") && !stored.contains("secret"));
}

#[test]
fn releasing_an_owner_frees_what_only_it_held() {
    let project = Project::new("echo committed >file; head -c 17000000 /dev/zero >large; echo large >.gitignore");
    project.sh("rm .gitignore");
    let (snapshots, repository) = (project.snapshots(), files_in(&project.root.join(".git")));
    let take = |text: &str, owner| (project.sh(&format!("echo {text} >file")), snapshots.take(owner).unwrap()).1;
    let (_, first, second) = (take("only-a", "a"), take("first", "b"), take("second", "b"));

    release_snapshots(&project.home, &project.environment, &["a".to_owned()]).unwrap();
    assert_eq!(Vec::from_iter(snapshot_owners(&project.home)), ["b"]);
    assert!(!stored_text(&project).contains("only-a"));
    assert!(snapshots.diff(&first, &second).unwrap().patch.ends_with("-first\n+second\n"));

    release_snapshots(&project.home, &project.environment, &["b".to_owned()]).unwrap();
    assert_eq!(fs::read_dir(project.home.snapshots()).unwrap().count(), 0);
    assert_eq!(files_in(&project.root.join(".git")), repository);
    assert_eq!(snapshots.take("c").unwrap(), second);
}

#[test]
fn many_can_take_snapshots_of_one_folder_at_once() {
    let project = Project::new("echo old >file");
    let taken = std::thread::scope(|scope| {
        let takers = Vec::from_iter((0..8).map(|_| scope.spawn(|| project.snapshots().take("thread").unwrap())));
        Vec::from_iter(takers.into_iter().map(|taker| taker.join().unwrap()))
    });
    assert!(taken.iter().all(|snapshot| *snapshot == taken[0]));
}
