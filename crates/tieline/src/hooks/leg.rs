//! What a forwarder has done, read from the transcript that Claude Code keeps of it.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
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
use crate::worker::relay;

/// The tool with which a workflow's agent answers, when it was given a schema.
pub const SUBMIT: &str = "StructuredOutput";

#[derive(Default)]
pub struct Leg {
    /// It has tried to launch the runner.
    pub has_launched: bool,
    /// The job of its last launch. One that it only polled or recovered could be anyone's.
    pub job: Option<String>,
    /// Those of all its launches.
    pub jobs: Vec<String>,
    pub has_submitted: bool,
}

#[derive(Deserialize)]
struct Record {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    content: Content,
}

impl Leg {
    pub fn read(event: &Event) -> Result<Self> {
        let path = transcript(event).context("the subagent has no transcript")?;
        let file = File::open(&path).with_context(|| path.display().to_string())?;
        let (mut leg, mut launches) = (Self::default(), Vec::new());
        for line in BufReader::new(file).split(b'\n') {
            let Some(record) = parse_js_line::<Record>(&line?) else { continue };
            for block in record.message.content.into_blocks() {
                match block {
                    Block::ToolUse { name, .. } if name == SUBMIT => leg.has_submitted = true,
                    Block::ToolUse { id, input, .. }
                        if Bash::deserialize(&input).is_ok_and(|bash| bash.call() == Some(Call::Launch)) =>
                    {
                        leg.has_launched = true;
                        launches.push(id);
                    }
                    Block::ToolResult { tool_use_id, content, .. } if launches.contains(&tool_use_id) => {
                        leg.job = relay::job_of(&Block::text_of(&content.into_blocks())).map(str::to_owned);
                        leg.jobs.extend(leg.job.clone());
                    }
                    _ => {}
                }
            }
        }
        Ok(leg)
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
