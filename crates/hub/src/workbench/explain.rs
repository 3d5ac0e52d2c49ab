//! A turn's commands, explained as one workflow.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use serde::Deserialize;
use serde_json::json;
use tieline_protocol::{
    Error, ItemBody, ItemId, ThreadId, TurnId, head_and_tail,
    methods::{ExplainParams, ExplainedStep, Explanation, ItemsCursor, ItemsListParams},
    to_json,
};
use tieline_store::{Reader, Write};
use tieline_transcripts::as_data;

use crate::{
    Result,
    client::Client,
    hub::Hub,
    registry::lock,
    side_turn::{self, list, object, string},
    thread::not_found,
};

const MAX_COMMANDS: usize = 30;
const MAX_COMMAND_BYTES: usize = 2000;
const OUTPUT_TAIL_BYTES: usize = 1200;

/// The turns that a model is being asked about, so that two windows pay once.
#[derive(Default)]
pub struct Explaining(Mutex<Gates>);

type Gates = HashMap<(ThreadId, TurnId), Weak<Gate>>;
type Gate = tokio::sync::Mutex<()>;

struct Command {
    item: ItemId,
    text: String,
    /// Its status and the end of its output.
    outcome: String,
}

#[derive(Deserialize)]
struct Answer {
    summary: String,
    steps: Vec<Step>,
    result: String,
}

#[derive(Clone, Default, Deserialize)]
struct Step {
    number: usize,
    explanation: String,
    effects: Vec<String>,
    state: String,
    output: String,
}

impl Explaining {
    fn gate(&self, turn: (ThreadId, TurnId)) -> Arc<Gate> {
        let mut gates = lock(&self.0);
        gates.retain(|_, gate| gate.strong_count() > 0);
        let gate = gates.get(&turn).and_then(Weak::upgrade).unwrap_or_default();
        gates.insert(turn, Arc::downgrade(&gate));
        gate
    }
}

pub async fn explain(hub: &Arc<Hub>, client: &Client, params: ExplainParams) -> Result<Explanation> {
    let ExplainParams { thread, turn } = params.clone();
    let _only_asker = hub.explaining.gate((thread.clone(), turn.clone())).lock_owned().await;
    let read = hub.store.read(move |reader| {
        Ok((
            reader.record(&params.thread)?,
            reader.explanation(&params.thread, &params.turn)?,
            commands(reader, params)?,
        ))
    });
    let (record, kept, (commands, count)) = read.await?;
    // A turn that was still running has more commands now.
    if let Some(kept) = kept.filter(|kept| kept.steps.len() + kept.left_out == count) {
        return Ok(kept);
    }
    if commands.is_empty() {
        return Err(Error::invalid("no command of this turn has finished, so there is nothing to explain"));
    }
    let settings = record.ok_or_else(|| not_found(&thread))?.state.settings;
    let listed = commands
        .iter()
        .zip(1..)
        .map(|(command, number)| format!("Command {number}: {}\n{}", command.text, command.outcome));
    let prompt = format!(
        "Explain these shell commands as one workflow, to a programmer who has not met them. Sum up what they achieve \
         together in two sentences. Give one step for each command, with its number: what it does and how it builds on \
         the others, its effects in order, and a short illustration of the state after it and of its output. End with \
         an illustration of the whole result. Write plain text, with no Markdown.\n\n{}",
        as_data("the commands", &Vec::from_iter(listed).join("\n\n"))
    );
    let step = object([
        ("number", json!({"type": "integer"})),
        ("explanation", string()),
        ("effects", list(string())),
        ("state", string()),
        ("output", string()),
    ]);
    let schema = object([("summary", string()), ("steps", list(step)), ("result", string())]);
    let Answer { summary, steps, result } =
        side_turn::run(hub, client.context.clone(), Some(&settings.model), &settings.cwd, &prompt, schema).await?;

    let left_out = count - commands.len();
    let steps = commands.into_iter().zip(1..).map(|(Command { item, text, .. }, number)| {
        let Step { explanation, effects, state, output, .. } =
            steps.iter().find(|step| step.number == number).cloned().unwrap_or_default();
        ExplainedStep {
            item,
            command: text,
            explanation,
            effects,
            illustrative_state: state,
            illustrative_output: output,
        }
    });
    let explanation = Explanation { summary, steps: steps.collect(), illustrative_result: result, left_out };
    hub.store.write(&thread, Arc::new([Write::Explanation(turn, to_json(&explanation))])).await?;
    Ok(explanation)
}

/// The turn's first finished commands, and how many it has in all.
fn commands(
    reader: Reader<'_>,
    ExplainParams { thread, turn }: ExplainParams,
) -> tieline_store::Result<(Vec<Command>, usize)> {
    let mut params = ItemsListParams { thread_id: thread, turn_id: Some(turn), limit: Some(100), ..Default::default() };
    let (mut commands, mut count) = (Vec::new(), 0);
    loop {
        let page = reader.items(&params)?;
        for item in page.data.into_iter().map(|entry| entry.item) {
            let ItemBody::CommandExecution { command, status, aggregated_output, exit_code, .. } = item.body() else {
                continue;
            };
            if status == tieline_protocol::ItemStatus::InProgress {
                continue;
            }
            count += 1;
            let output = aggregated_output.unwrap_or_default();
            let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_TAIL_BYTES))..];
            let code = exit_code.map(|code| format!(", exit code {code}")).unwrap_or_default();
            commands.extend((count <= MAX_COMMANDS).then(|| Command {
                item: item.id.clone(),
                text: head_and_tail(&command, MAX_COMMAND_BYTES).into_owned(),
                outcome: format!("{status:?}{code}. The end of its output:\n{tail}"),
            }));
        }
        match page.next_cursor {
            Some(cursor) => params.cursor = Some(ItemsCursor::Page(cursor)),
            None => return Ok((commands, count)),
        }
    }
}
