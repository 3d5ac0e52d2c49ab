use std::{fs, os::unix::fs::MetadataExt, sync::Arc};

use proptest::{prelude::*, test_runner::RngSeed};
use tieline_protocol::{ChangeKind, FileChange, methods::Unclaimed, now_ms};
use tieline_workspace::{Activity, Checkpoint, Recorder, Rewind, Tool};

use crate::project::Project;

/// One turn of the thread that is rewound, while others work in the same checkout.
struct Turn<'a> {
    project: &'a Project,
    recorder: Recorder,
    activities: Vec<Activity>,
}

impl<'a> Turn<'a> {
    fn start(project: &'a Project) -> Self {
        let recorder = Recorder::start(Arc::new(project.snapshots()), "thread").unwrap();
        Self { project, recorder, activities: Vec::new() }
    }

    /// Waits for the clock that stamps files to move on, so that no two acts share a moment.
    fn next_moment(&self) -> i64 {
        let (clock, after) = (self.project.root.with_file_name("clock"), now_ms());
        let stamp = || fs::write(&clock, "tick").and_then(|()| clock.metadata()).unwrap();
        std::iter::repeat_with(stamp)
            .map(|file| file.ctime() * 1000 + file.ctime_nsec() / 1_000_000)
            .find(|&ms| ms > after)
            .unwrap()
    }

    fn tool(&mut self, is_own: bool, tool: Tool, script: &str) {
        let start = self.next_moment();
        self.project.sh(script);
        self.activities.push(Activity { is_own, time: start..now_ms(), tool });
        self.next_moment();
    }

    fn finish(self) -> Checkpoint {
        self.recorder.finish(self.activities).unwrap()
    }
}

fn edit(project: &Project, file: &str, old: &str, new: &str) -> Tool {
    let diff = format!("@@ -1 +1 @@\n-{old}\n+{new}\n");
    Tool::Edit(vec![FileChange { path: project.root.join(file), kind: ChangeKind::Update { move_path: None }, diff }])
}

#[test]
fn a_change_beside_another_threads_command_is_named_and_left() {
    let project = Project::new("echo old >both; echo old >mine; echo ignored >.gitignore");
    let mut turn = Turn::start(&project);
    turn.tool(false, Tool::Command, "echo theirs >>both");
    turn.tool(true, Tool::Command, "echo ours >>both");
    turn.recorder.observe().unwrap();
    turn.recorder.observe().unwrap();
    turn.tool(true, Tool::Command, "echo ours >>mine");
    turn.tool(true, edit(&project, "ignored", "a", "b"), "echo b >ignored");
    let (snapshots, checkpoints) = (project.snapshots(), [turn.finish()]);

    let rewind = Rewind::plan(&snapshots, "thread", &checkpoints).unwrap();
    let left = Vec::from_iter(rewind.changes().left_alone.into_iter().map(|file| (file.path, file.reason)));
    rewind.apply(&project.root).unwrap();

    assert_eq!(left, [("both".into(), Unclaimed::Shared), ("ignored".into(), Unclaimed::NotHeld)]);
    assert_eq!(project.sh("cat both mine ignored"), "old\ntheirs\nours\nold\nb\n");
}

#[test]
fn many_steps_are_taken_back_in_order_and_the_mirror_is_no_part_of_them() {
    let project = Project::new("echo 0 >file; mkdir -p app/.tieline/threads");
    let mut turn = Turn::start(&project);
    for step in 1..=20 {
        turn.tool(true, Tool::Command, &format!("echo {step} | tee file new-{step} >app/.tieline/threads/a.jsonl"));
        turn.recorder.observe().unwrap();
    }
    let (snapshots, checkpoints) = (project.snapshots(), [turn.finish()]);

    let rewind = Rewind::plan(&snapshots, "thread", &checkpoints).unwrap();
    assert!(rewind.changes().left_alone.is_empty());
    rewind.apply(&project.root).unwrap();

    assert_eq!(project.sh("ls; cat file app/.tieline/threads/a.jsonl"), "app\nfile\n0\n20\n");
}

#[test]
fn a_file_that_keeps_changing_is_stored_only_so_often_in_a_turn() {
    let project = Project::new("");
    let mut turn = Turn::start(&project);
    for step in 1..=5 {
        project.sh(&format!("head -c 1600000{step} /dev/zero >database"));
        turn.recorder.observe().unwrap();
    }

    let objects = r#"git --git-dir "$(echo ~/.tieline/snapshots/*/git)" cat-file --batch-all-objects --batch-check"#;
    assert_eq!(project.sh(objects).matches("blob 1600000").count(), 3);
}

#[test]
fn a_tool_that_ran_before_the_first_snapshot_leaves_no_checkpoint() {
    let project = Project::new("");
    let early = Activity { is_own: true, time: now_ms() - 10..i64::MAX, tool: Tool::Command };
    project.sh("touch made");
    assert!(
        Turn::start(&project).recorder.finish(vec![early]).unwrap_err().to_string().contains("before the checkpoint")
    );
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Actor {
    OwnEdit,
    OwnCommand,
    OtherEdit,
    OtherCommand,
    User,
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Each act changes a line of its own in one of two files. Snapshots come at some of the gaps, and always between
    /// a person's edit and a command, which nothing else could tell apart.
    #[test]
    fn a_rewind_loses_nobody_elses_bytes(acts in prop::collection::vec((
        prop::sample::select(&[Actor::OwnEdit, Actor::OwnCommand, Actor::OtherEdit, Actor::OtherCommand, Actor::User][..]),
        prop::sample::select(&["a", "b"][..]),
        any::<bool>(),
    ), 1..10)) {
        let project = Project::new("seq -f 'line %g' 0 40 | tee a >b");
        let mut turn = Turn::start(&project);
        for (index, &(actor, file, is_observed)) in acts.iter().enumerate() {
            let (old, new) = (format!("line {}", index * 3), format!("act {index}."));
            let script = format!("sed 's/^{old}$/{new}/' {file} >../next; cat ../next >{file}");
            match actor {
                Actor::OwnEdit | Actor::OtherEdit => turn.tool(actor == Actor::OwnEdit, edit(&project, file, &old, &new), &script),
                Actor::OwnCommand | Actor::OtherCommand => turn.tool(actor == Actor::OwnCommand, Tool::Command, &script),
                Actor::User => drop(project.sh(&script)),
            }
            let command_follows = acts[index..].iter().any(|act| act.0 == Actor::OwnCommand);
            if is_observed || (actor == Actor::User && command_follows) {
                turn.recorder.observe().unwrap();
            }
        }
        let (snapshots, checkpoints, before) = (project.snapshots(), [turn.finish()], project.sh("cat a b"));

        let rewind = Rewind::plan(&snapshots, "thread", &checkpoints).unwrap();
        let changes = rewind.changes();
        let undo = rewind.apply(&project.root).unwrap();

        for (index, &(actor, file, _)) in acts.iter().enumerate() {
            let is_there = project.sh(&format!("cat {file}")).contains(&format!("act {index}."));
            match actor {
                Actor::OwnEdit => prop_assert!(!is_there),
                Actor::OwnCommand => prop_assert!(!is_there || changes.left_alone.iter().any(|left| left.path == file)),
                _ => prop_assert!(is_there, "act {} was lost", index),
            }
        }
        Rewind::plan(&snapshots, "thread", &[undo]).unwrap().apply(&project.root).unwrap();
        prop_assert_eq!(project.sh("cat a b"), before);
    }
}
