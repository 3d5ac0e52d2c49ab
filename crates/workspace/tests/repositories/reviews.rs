use tieline_protocol::ReviewTarget::{self, BaseBranch, Commit, StagedChanges, UncommittedChanges};
use tieline_workspace::review_diff;

use crate::project::{Project, files_in, shown};

fn files(project: &Project, target: ReviewTarget) -> Vec<String> {
    shown(&review_diff(&target, &project.environment, &project.root, false).unwrap().unwrap().files)
}

fn refusal(project: &Project, target: ReviewTarget) -> String {
    review_diff(&target, &project.environment, &project.root, false).unwrap_err().to_string()
}

#[test]
fn each_target_has_its_own_changes_and_the_repository_is_left_as_it_was() {
    let project = Project::new("for f in committed staged unstaged touched main; do echo old >$f; done");
    project.sh("git branch topic; echo new >main; git commit -qam later; git switch -q topic
                echo new >committed; git commit -qam work; echo new >staged; git add staged; rm unstaged
                echo new >untracked; touch empty; touch -t 200101010101 touched; git init -q nested
                git config diff.noprefix true; git config color.ui always");
    let repository = files_in(&project.root.join(".git"));

    assert_eq!(
        files(&project, UncommittedChanges),
        ["create: empty", "modify: staged", "delete: unstaged", "create: untracked"]
    );
    assert_eq!(files(&project, StagedChanges), ["modify: staged"]);
    assert_eq!(
        files(&project, BaseBranch { branch: "main".into() }),
        ["modify: committed", "modify: staged", "delete: unstaged"]
    );
    assert_eq!(files(&project, Commit { sha: "HEAD".into() }), ["modify: committed"]);
    assert_eq!(files(&project, Commit { sha: "HEAD~".into() }).len(), 5);
    let patch = review_diff(&UncommittedChanges, &project.environment, &project.root, false).unwrap().unwrap().patch;
    assert!(patch.ends_with("--- /dev/null\n+++ b/untracked\n@@ -0,0 +1 @@\n+new\n"), "{patch}");
    assert_eq!(files_in(&project.root.join(".git")), repository);
}

#[test]
fn a_repository_with_no_commit_can_be_reviewed() {
    let project = Project::outside_git("git init -q");
    assert!(files(&project, UncommittedChanges).is_empty());
    project.sh("echo x >a; git add a; echo x >b");
    assert_eq!(files(&project, UncommittedChanges), ["create: a", "create: b"]);
    assert_eq!(files(&project, StagedChanges), ["create: a"]);
}

#[test]
fn a_target_that_is_not_there_is_named_and_never_read_as_an_option() {
    assert!(refusal(&Project::outside_git(""), StagedChanges).contains("is not in a git repository"));
    let project = Project::new("echo old >a");
    for name in ["nope", "", "--output=made", "--all", "^HEAD", "HEAD..main", "HEAD:a", "$(touch made)", "a\0b"] {
        for target in [BaseBranch { branch: name.into() }, Commit { sha: name.into() }] {
            assert!(refusal(&project, target).contains(&format!("has no branch or commit `{name}`")), "{name}");
        }
    }
    assert!(!project.root.join("made").exists());

    project.sh("git commit -q --allow-empty -m second; git clone -q --depth 1 \"file://$PWD\" ../shallow; git switch -q --orphan other; git commit -q --allow-empty -m alone");
    assert!(refusal(&project, BaseBranch { branch: "main".into() }).contains("shares no history"));
    let shallow =
        review_diff(&Commit { sha: "HEAD".into() }, &project.environment, &project.root.join("../shallow"), false);
    assert!(shallow.unwrap_err().to_string().contains("git fetch --deepen=1"));
}

#[test]
fn only_a_trusted_repository_runs_its_filters() {
    let project =
        Project::new("echo old >a; git init -q sub; echo old >sub/a; git -C sub add a; git -C sub commit -qm first");
    project.set_traps();
    project.sh("echo new | tee a sub/a; git -C sub config filter.inner.clean ~/trap; echo '* filter=inner' >sub/.gitattributes");
    for target in
        [UncommittedChanges, StagedChanges, BaseBranch { branch: "main".into() }, Commit { sha: "main".into() }]
    {
        files(&project, target);
    }
    assert_eq!(project.sprung_traps(), "");
    review_diff(&UncommittedChanges, &project.environment, &project.root, true).unwrap();
    assert_ne!(project.sprung_traps(), "");
}
