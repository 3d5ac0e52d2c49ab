//! What a forwarder was asked and has done, read from the transcript that Claude Code keeps of it.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde::Deserialize;
use tieline_transcripts::{
    claude_tools::{Block, Content},
    parse_js_line,
};

use super::{
    Event,
    bright_line::{Bash, Call},
};
use crate::worker::{relay, request};

/// The tool with which a workflow's agent answers, when it was given a schema.
pub const SUBMIT: &str = "StructuredOutput";

/// Claude Code writes a transcript in batches. It catches up before a stop, but not before a tool call.
const TRANSCRIPT_LAG: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);
/// What Claude Code puts around a later message to a subagent.
const FOLLOW_UP: (&str, &str) = (
    "The coordinator sent a message while you were working:\n",
    "\n\nAddress this before completing your current task.",
);

#[derive(Default)]
pub struct Leg {
    /// What it was given to forward, until that has started a job. It is `None` too where the transcript leaves doubt.
    pub request: Option<String>,
    /// It has tried to launch the runner.
    pub has_launched: bool,
    /// The job of its last launch. One that it only polled or recovered could be anyone's.
    pub job: Option<String>,
    /// Those of all its launches.
    pub jobs: Vec<String>,
    pub has_submitted: bool,
    /// The transcript reaches the tool call that the event is about.
    pub is_current: bool,
}

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type")]
    speaker: Speaker,
    message: Message,
}

/// Records of other types repeat messages.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Speaker {
    User,
    Assistant,
}

#[derive(Deserialize)]
struct Message {
    content: Content,
}

impl Leg {
    pub fn read(event: &Event) -> Result<Self> {
        let path = transcript(event).context("the subagent has no transcript")?;
        let file = File::open(&path).with_context(|| path.display().to_string())?;
        let (mut leg, mut launches, mut is_first) = (Self::default(), Vec::new(), true);
        for line in BufReader::new(file).split(b'\n') {
            let Some(Record { speaker, message }) = parse_js_line(&line?) else { continue };
            let blocks = message.content.into_blocks();
            if let (true, [Block::Text { text }]) = (speaker == Speaker::User, &blocks[..]) {
                leg.hear(text, is_first);
            }
            is_first = false;
            for block in blocks {
                match block {
                    Block::ToolUse { id, name, input } => {
                        leg.is_current |= event.tool_use_id.as_ref() == Some(&id);
                        leg.has_submitted |= name == SUBMIT;
                        if Bash::deserialize(&input).is_ok_and(|bash| bash.call() == Some(Call::Launch)) {
                            leg.has_launched = true;
                            launches.push(id);
                        }
                    }
                    Block::ToolResult { tool_use_id, content, .. } if launches.contains(&tool_use_id) => {
                        leg.job = relay::job_of(&Block::text_of(&content.into_blocks())).map(str::to_owned);
                        leg.jobs.extend(leg.job.clone());
                        leg.request.take_if(|_| leg.job.is_some());
                    }
                    _ => {}
                }
            }
        }
        Ok(leg)
    }

    /// For a tool call. It waits a moment for a transcript that is current, unless one that lags `will_do`.
    pub fn await_call(event: &Event, will_do: fn(&Self) -> bool) -> Result<Self> {
        let deadline = Instant::now() + if event.tool_use_id.is_some() { TRANSCRIPT_LAG } else { Duration::ZERO };
        loop {
            let leg = Self::read(event);
            if leg.as_ref().is_ok_and(|leg| leg.is_current || will_do(leg)) || Instant::now() >= deadline {
                return leg;
            }
            std::thread::sleep(POLL);
        }
    }

    fn hear(&mut self, text: &str, is_first: bool) {
        if is_first {
            self.request = Some(request::unframed(text));
        } else if let Some(framed) = text.strip_prefix(FOLLOW_UP.0) {
            // With no job to follow up, it may be a new task or only a nudge to forward the first.
            let follow_up = framed.strip_suffix(FOLLOW_UP.1).zip(self.jobs.last());
            self.request = follow_up.map(|(text, job)| request::resuming(job, text));
        }
    }
}

/// Only a stop names it. It is below the session's own, in a folder for each workflow.
fn transcript(event: &Event) -> Option<PathBuf> {
    event.agent_transcript_path.clone().or_else(|| {
        let name = format!("agent-{}.jsonl", event.agent_id.as_ref()?);
        let folder = event.transcript_path.as_ref()?.with_extension("").join("subagents");
        tieline_workspace::files_below(&folder).map(|(path, _)| path).find(|path| path.ends_with(&name))
    })
}
