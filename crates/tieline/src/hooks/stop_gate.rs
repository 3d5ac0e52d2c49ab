//! A forwarder ends with the result of the job that it launched, as the store has it.

use std::{fs, time::Duration};

use anyhow::Result;
use tieline_client::Hub;
use tieline_config::{Environment, Home};
use tieline_protocol::{methods::JobCancelParams, now_ms};

use super::{Decision, Event, leg::Leg, memo};
use crate::{
    block_on, setup,
    worker::{
        self,
        relay::{self, ERROR, FOOTER, Standing},
    },
};

/// Claude Code writes a transcript in batches. It catches up before a stop, but not before a tool call.
const TRANSCRIPT_LAG: Duration = Duration::from_secs(1);
/// A fault in this gate must never hold a subagent for ever.
const MAX_BLOCKS: u8 = 3;

pub fn decide(event: &Event) -> Result<Decision> {
    let (leg, environment) = (Leg::read(event)?, &Environment::current());
    let message = event.last_assistant_message.as_deref().map(str::trim).filter(|message| !message.is_empty());
    let fault = fault(&leg, message.or((!leg.has_submitted).then_some("")))?;
    let memo = memo(&Home::locate(environment), event.agent_id.as_deref().unwrap_or_default().as_bytes())?;
    let counted = || fs::read_to_string(&memo).ok()?.parse().ok();
    let blocks = if event.stop_hook_active { counted().unwrap_or(1) } else { 0 };
    let decision = match fault {
        Some(Fault { what, remedy }) if blocks < MAX_BLOCKS => {
            fs::write(&memo, (blocks + 1).to_string())?;
            return Ok(Decision::Block(format!("{what} {remedy}")));
        }
        Some(Fault { what, .. }) => {
            Decision::Warn(format!("violation: do not trust this codex-worker's answer. {what}"))
        }
        None => Decision::Pass,
    };
    fs::remove_file(memo).ok();
    let is_abandoned = |job: &&String| matches!(decision, Decision::Warn(_)) || leg.job.as_ref() != Some(job);
    leg.jobs.iter().filter(is_abandoned).try_for_each(|job| cancel(environment, job))?;
    Ok(decision)
}

/// Nobody will read its result, and a retry would work beside it.
fn cancel(environment: &Environment, job: &str) -> Result<()> {
    block_on(async {
        let (client, _) = Hub::for_upkeep(environment).connect("tieline").await?;
        Ok(client.call(&JobCancelParams { job: job.to_owned() }).await.map(drop)?)
    })
}

/// Claude Code does not send back an agent that has submitted its answer, so that is checked beforehand.
pub fn decide_submission(event: &Event) -> Result<Decision> {
    if !Leg::read(event).is_ok_and(|leg| leg.job.is_some()) {
        std::thread::sleep(TRANSCRIPT_LAG);
    }
    let fault = fault(&Leg::read(event)?, None)?;
    Ok(fault.map_or(Decision::Pass, |Fault { what, remedy }| Decision::Deny(format!("{what} {remedy}"))))
}

struct Fault {
    what: &'static str,
    remedy: String,
}

/// With no `message`, the answer is submitted in a shape of the workflow's, and only its job can be checked.
fn fault(leg: &Leg, message: Option<&str>) -> Result<Option<Fault>> {
    let environment = &Environment::current();
    let reports_failure = message.is_some_and(|message| message.starts_with(ERROR));
    let Some(job) = &leg.job else {
        return Ok(match leg.has_launched {
            false => {
                Some(Fault { what: "The task was never forwarded.", remedy: setup::worker_reminder(environment)? })
            }
            true => (!reports_failure).then(|| Fault {
                what: "The launch started no job.",
                remedy: format!("End with a message that starts with {ERROR} and gives the cause."),
            }),
        });
    };
    let job = block_on(worker::wait(&Hub::for_upkeep(environment), job.clone(), now_ms()))?;
    let (what, action) = match (relay::standing(&job), message) {
        (Standing::Running, _) => ("The job is still running.", "--poll"),
        (Standing::Failed, _) if reports_failure => return Ok(None),
        (Standing::Failed, _) => ("The job has failed, and the message does not say so.", "--recover"),
        (Standing::Answered, None) => return Ok(None),
        (Standing::Answered, Some(message)) => match difference(message, &relay::text(&job, environment, true)?) {
            Some(what) => (what, "--recover"),
            None => return Ok(None),
        },
    };
    let command = relay::command(environment, action, &job.thread_id, true)?;
    Ok(Some(Fault { what, remedy: format!("Run `{command}`, and end with exactly what it prints.") }))
}

/// Blank lines, and space at the end of a line, are not worth another turn.
fn difference(message: &str, expected: &str) -> Option<&'static str> {
    fn lines(text: &str) -> Vec<&str> {
        text.trim().lines().map(str::trim_end).filter(|line| !line.is_empty()).collect()
    }
    Some(match relay::job_of(message) {
        _ if lines(message) == lines(expected) => return None,
        None => "The message lacks the job's result and footers.",
        named if named != relay::job_of(expected) => "The footer is not that of this task's job.",
        _ if lines(message).iter().all(|line| line.starts_with(FOOTER)) => "The message has footers and no answer.",
        _ => "The message differs from the job's result.",
    })
}
