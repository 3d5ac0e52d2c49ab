//! The translator on `recorded.jsonl`: what the real `claude` wrote on a scripted model, with long texts shortened.
//! It has approvals, edits, nested subagents, background work that asks and is reported on, and a compaction.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};
use tieline_protocol::{ItemKind, TurnId, TurnStatus, to_json};

use super::{
    stage::{Stage, Step, steps_of},
    *,
};
use crate::claude::prompt::Content;

const RECORDED: &str = include_str!("recorded.jsonl");

impl Stage {
    fn main_turns(&self) -> Vec<&tieline_protocol::Turn> {
        self.ended.iter().filter(|(thread, _)| thread.as_str() == "main").map(|(_, turn)| turn).collect()
    }
}

fn recording() -> Vec<Step> {
    steps_of(RECORDED)
}

#[test]
fn the_recording_reads_as_five_turns_and_three_subagents() {
    let mut stage = Stage::new();
    recording().iter().for_each(|step| stage.play(step));

    assert!(stage.turns.is_empty() && stage.ended.iter().all(|(_, turn)| turn.status == TurnStatus::Completed));
    assert_eq!(
        Vec::from_iter(stage.main_turns().iter().map(|turn| turn.tieline.quiet)),
        [true, true, false, false, false]
    );
    assert_eq!(stage.ended.len(), 5 + 3);
    assert_eq!(stage.completed.values().filter(|item| item.kind == ItemKind::AgentMessage).count(), 8);
}

#[test]
fn a_sleep_is_blamed_unless_claude_went_on_or_the_api_answered() {
    let error_after_sleep = |lines: &[Value]| {
        let mut stage = Stage::new();
        stage.play(&Step::Prompt("PROMPT"));
        stage.translator.clock.slept_ms = 25 * 60_000;
        lines.iter().for_each(|line| stage.play(&Step::Line(line.to_string())));
        stage.main_turns()[0].error.clone().unwrap().message
    };
    let failure = |status: Option<u16>| json!({"type": "result", "is_error": true, "result": "Failed", "api_error_status": status});
    let retry = json!({"type": "system", "subtype": "api_retry", "attempt": 1});
    let words = json!({"type": "assistant", "message": {"content": "Awake."}});

    assert!(error_after_sleep(&[retry, failure(None)]).contains("slept for about 25 min"));
    assert!(!error_after_sleep(&[words, failure(None)]).contains("slept"));
    assert!(!error_after_sleep(&[failure(Some(529))]).contains("slept"));
}

#[test]
fn a_subagent_shows_only_so_much_work_but_always_its_answer() {
    let said = |content: Value| json!({"type": "assistant", "agent_id": "a", "message": {"content": content}});
    let shown = |command: &str| {
        let mut stage = Stage::new();
        let start = json!({"type": "system", "subtype": "task_started", "task_id": "a", "task_type": "local_agent"});
        let calls = (0..300).flat_map(|id| {
            let call = json!({"type": "tool_use", "id": id.to_string(), "name": "Bash", "input": {"command": command}});
            let result = json!({"type": "tool_result", "tool_use_id": id.to_string(), "content": "ok"});
            [said(json!([call])), json!({"type": "user", "agent_id": "a", "message": {"content": [result]}})]
        });
        let end = json!({"type": "system", "subtype": "task_notification", "task_id": "a", "status": "completed"});
        [start]
            .into_iter()
            .chain(calls)
            .chain([said(json!("The answer.")), end])
            .for_each(|line| stage.play(&Step::Line(line.to_string())));
        assert_eq!(stage.completed.values().filter(|item| item.json().contains("The answer.")).count(), 1);
        let commands =
            Vec::from_iter(stage.completed.into_values().filter(|item| item.kind == ItemKind::CommandExecution));
        (commands.len(), commands.iter().map(|item| item.json().len()).sum::<usize>())
    };

    assert_eq!(shown("true").0, 256);
    assert!(((2 << 20) - 1000..(2 << 20) + 70_000).contains(&shown(&"x".repeat(40_000)).1));
}

#[test]
fn the_previews_of_a_slow_large_edit_add_up_to_a_few_times_its_size() {
    let mut translator = Translator::new(Setup::default());
    translator.start_turn(TurnId::generate(), Settings::default(), Content::default());
    let block =
        json!({"type": "content_block_start", "content_block": {"type": "tool_use", "id": "t", "name": "Write"}});
    translator.translate(Line::parse(json!({"type": "stream_event", "event": block}).to_string().as_bytes()).unwrap());
    translator.translate(Line::Piece(r#"{"file_path":"/a","content":""#.into()));

    let mut sizes = Vec::new();
    for _ in 0..10_000 {
        translator.clock.now_ms += 50;
        translator.translate(Line::Piece("x".repeat(500).into()));
        translator.tick();
        sizes.extend(translator.main.events.drain(..).filter_map(|event| match event {
            Event::Notify { params, .. } => Some(to_json(&params).get().len()),
            _ => None,
        }));
    }

    assert!(sizes.last() > Some(&4_000_000) && sizes.iter().sum::<usize>() < 6 * 5_000_000, "{sizes:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn however_a_stream_is_cut_repeated_or_reordered_each_item_and_turn_ends_once(
        faults in prop::collection::vec((0..9u8, any::<Index>(), any::<Index>()), 0..40),
        cut: Index,
    ) {
        let mut steps = recording();
        for (fault, here, there) in faults {
            let (here, there) = (here.index(steps.len()), there.index(steps.len()));
            let near = (here + there % 6).min(steps.len() - 1);
            match (fault, &mut steps[here]) {
                (0, Step::Line(line)) => line.truncate(line.floor_char_boundary(there)),
                (0 | 1, _) => drop(steps.remove(here)),
                (2, _) => steps.insert(near, steps[here].clone()),
                (3, _) => steps.insert(there, steps[here].clone()),
                (4, _) => steps.swap(here, near),
                (5, _) => steps.swap(here, there),
                (6, Step::Answer(decision)) => *decision = ["decline", "cancel"][there % 2],
                (6 | 7, _) => steps.insert(here, [Step::Steer, Step::Interrupt, Step::Prompt("PROMPT")][there % 3].clone()),
                _ => steps.insert(here, Step::Answer("cancel")),
            }
        }
        let mut stage = Stage::new();

        steps[..=cut.index(steps.len())].iter().for_each(|step| stage.play(step));
        stage.finish();
    }
}
