//! A forwarder ends with the result of the job that it launched, as the store has it.

use anyhow::{Context, Result};
use tieline_client::Hub;
use tieline_config::Environment;
use tieline_protocol::{methods::JobCancelParams, now_ms};

use super::{Decision, Event, correction, leg::Leg, memo};
use crate::{
    block_on, setup,
    worker::{
        self,
        relay::{self, ERROR, FOOTER, Standing},
    },
};

/// A fault in this gate must never hold a subagent for ever.
const MAX_BLOCKS: u8 = 3;

enum Verdict {
    Sound,
    /// With what to tell the forwarder.
    SentBack(String),
    /// It has been sent back often enough. This is for the orchestrator, in place of its message.
    Overruled(String),
}

pub fn decide(event: &Event) -> Result<Decision> {
    let (leg, agent) = (Leg::read(event)?, event.agent_id.as_deref().unwrap_or_default());
    let message = event.last_assistant_message.as_deref().map(str::trim).filter(|message| !message.is_empty());
    Ok(match judge(agent, &leg, message.or((!leg.has_submitted).then_some("")), event.stop_hook_active)? {
        Verdict::SentBack(reason) => Decision::Block(reason),
        Verdict::Sound => correction::leave(agent, None).map(|()| Decision::Pass)?,
        Verdict::Overruled(text) => {
            correction::leave(agent, Some(&text))?;
            Decision::Warn(format!("violation: {text}"))
        }
    })
}

/// A report that is handed back through a tool reaches the orchestrator before the stop, and cannot be made again.
pub fn decide_report(event: &Event) -> Result<Decision> {
    let message =
        event.tool_input.get("message").and_then(|text| text.as_str()).context("the report has no message")?;
    let (leg, agent) = (Leg::await_call(event, |_| false)?, event.agent_id.as_deref().unwrap_or_default());
    Ok(match judge(agent, &leg, Some(message.trim()), true)? {
        Verdict::Sound => Decision::Pass,
        Verdict::SentBack(reason) => Decision::Deny(reason),
        Verdict::Overruled(text) => Decision::Amend { input: event.input_with("message", text), allows: false },
    })
}

/// `may_be_repeat` is false where the forwarder is known to be ending for the first time since its last prompt.
fn judge(agent: &str, leg: &Leg, message: Option<&str>, may_be_repeat: bool) -> Result<Verdict> {
    let (environment, fault, count) = (&Environment::current(), fault(leg, message)?, memo::path(agent));
    let blocks: u8 = memo::take(&count).filter(|_| may_be_repeat).and_then(|text| text.parse().ok()).unwrap_or(0);
    let verdict = match fault {
        None => Verdict::Sound,
        Some(Fault { what, remedy }) if blocks < MAX_BLOCKS => {
            memo::write(&count, &(blocks + 1).to_string())?;
            return Ok(Verdict::SentBack(format!("{what} {remedy}")));
        }
        Some(Fault { what, .. }) => {
            let recover = leg.job.as_deref().map(|job| relay::command(environment, "--recover", &job.into(), true));
            let remedy = recover.transpose()?.map(|command| format!(" `{command}` prints its job's own result."));
            Verdict::Overruled(relay::error(format_args!(
                "the last message of the worker {agent} is not from Codex, so do not use it. {what}{}",
                remedy.unwrap_or_default()
            )))
        }
    };
    let is_abandoned = |job: &&String| matches!(verdict, Verdict::Overruled(_)) || leg.job.as_ref() != Some(job);
    // A job that cannot be cancelled is no reason to lose the verdict.
    leg.jobs.iter().filter(is_abandoned).for_each(|job| drop(cancel(environment, job)));
    Ok(verdict)
}

/// Nobody will read its result, and a retry would work beside it.
fn cancel(environment: &Environment, job: &str) -> Result<()> {
    let (hub, params) = (Hub::for_upkeep(environment), JobCancelParams { job: job.to_owned() });
    block_on(async { Ok(hub.call("tieline", &params).await.map(drop)?) })
}

/// Claude Code does not send back an agent that has submitted its answer, so that is checked beforehand.
pub fn decide_submission(event: &Event) -> Result<Decision> {
    let fault = fault(&Leg::await_call(event, |leg| leg.job.is_some())?, None)?;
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
