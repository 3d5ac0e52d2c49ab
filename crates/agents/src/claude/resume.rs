//! Finds where in Claude Code's own session files a thread goes on. They are only ever read.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tempfile::NamedTempFile;
use tieline_protocol::{SessionId, Tokens};

use super::wire::ModelUsage;
use crate::{Mark, Open};

/// The record in which a session keeps its running total of tokens.
const COST_RECORD: &str = "cost-state";

pub struct Start {
    pub session: SessionId,
    pub resumed_at: Option<i64>,
    /// What Claude Code's running total starts from.
    pub spent: Tokens,
    source: Source,
}

enum Source {
    Nothing,
    Itself,
    /// A private copy that ends at the mark. Claude Code's own option for this cannot reach back past a compaction.
    Cut(NamedTempFile),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    r#type: String,
    uuid: Option<String>,
    cwd: Option<PathBuf>,
    model_usage: Option<ModelUsage>,
    attachment: Option<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    r#type: String,
}

impl Record {
    /// A prompt that Claude takes between two tool calls is kept as an attachment.
    fn is_message(&self) -> bool {
        let kind = self.attachment.as_ref().map_or(&self.r#type, |attachment| &attachment.r#type);
        ["user", "assistant", "queued_command"].contains(&&**kind)
    }
}

#[derive(Default)]
struct Survey {
    has_anchor: bool,
    goes_on: bool,
    cwd: Option<PathBuf>,
    spent: Tokens,
}

impl Start {
    pub fn find(open: &Open, claude_home: &Path, cwd: &Path) -> io::Result<Self> {
        let session = uuid::Uuid::new_v4().to_string().into();
        let fresh = Self { session, resumed_at: None, spent: Tokens::default(), source: Source::Nothing };
        let mut places = open.marks.iter().filter_map(|mark| {
            let file = session_file(claude_home, &mark.session)?;
            let survey = survey(&file, mark).ok().filter(|survey| survey.has_anchor)?;
            Some((mark, file, survey))
        });
        let Some((mark, file, survey)) = places.next() else { return Ok(fresh) };
        let resumed_at = Some(mark.position);
        let is_own = open.own_session.as_ref() == Some(&mark.session) && !open.ephemeral;
        if is_own && !survey.goes_on && survey.cwd.as_deref() == Some(cwd) {
            return Ok(Self { session: mark.session.clone(), resumed_at, spent: survey.spent, source: Source::Itself });
        }
        Ok(Self { resumed_at, source: Source::Cut(cut(&file, mark, &open.context.home.cache())?), ..fresh })
    }

    pub fn args(&self) -> Vec<String> {
        let (new, any_account) = (format!("--session-id={}", self.session), "--allow-account-switch".to_owned());
        match &self.source {
            Source::Nothing => vec![new],
            Source::Itself => vec![format!("--resume={}", self.session), any_account],
            Source::Cut(copy) => {
                vec![format!("--resume={}", copy.path().display()), "--fork-session".to_owned(), new, any_account]
            }
        }
    }
}

fn session_file(claude_home: &Path, session: &SessionId) -> Option<PathBuf> {
    let projects = fs::read_dir(claude_home.join("projects")).ok()?.flatten();
    projects.map(|project| project.path().join(format!("{session}.jsonl"))).find(|file| file.is_file())
}

fn records(file: &Path) -> io::Result<impl Iterator<Item = io::Result<(Record, Vec<u8>)>>> {
    let lines = BufReader::new(File::open(file)?).split(b'\n');
    Ok(lines.map(|line| line.map(|line| (serde_json::from_slice(&line).unwrap_or_default(), line))))
}

fn survey(file: &Path, mark: &Mark) -> io::Result<Survey> {
    let mut survey = Survey::default();
    for record in records(file)? {
        let (record, _) = record?;
        survey.goes_on |= survey.has_anchor && record.is_message();
        survey.has_anchor |= record.uuid.as_ref() == Some(&mark.anchor);
        survey.cwd = survey.cwd.or(record.cwd);
        if let Some(usage) = record.model_usage.filter(|_| record.r#type == COST_RECORD) {
            survey.spent = usage.total();
        }
    }
    Ok(survey)
}

fn cut(file: &Path, mark: &Mark, folder: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let copy = tempfile::Builder::new().prefix("claude-cut-").suffix(".jsonl").tempfile_in(folder)?;
    let mut writer = BufWriter::new(copy.as_file());
    for record in records(file)? {
        let (record, line) = record?;
        if record.r#type != COST_RECORD {
            writer.write_all(&line)?;
            writer.write_all(b"\n")?;
        }
        if record.uuid.as_ref() == Some(&mark.anchor) {
            break;
        }
    }
    writer.into_inner()?;
    Ok(copy)
}
