//! A worker's request: directive lines, and then the task.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use tieline_protocol::{
    AgentId, ReviewTarget, SandboxMode,
    methods::{JobLimits, JobOptions, JobPrompt, JobReplyParams, JobStartParams, ReviewStartParams},
    one_line,
};

const NAMES: [&str; 13] = [
    "EFFORT",
    "SANDBOX",
    "CWD",
    "NETWORK",
    "MODEL",
    "AGENT",
    "SCHEMA",
    "REVIEW",
    "OUTPUT_FILE",
    "RESUME",
    "LONG",
    "MCP",
    "WORKTREE",
];
const EFFORTS: [&str; 8] = ["none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"];
const MINUTE_MS: u64 = 60_000;

/// Claude Code puts a line that starts so above a workflow's prompt, and indents the rest.
const WORKFLOW_FRAME: &str = "[Workflow harness";

#[derive(Debug)]
pub enum Request {
    Start(JobStartParams),
    Resume(JobReplyParams),
    Review(ReviewStartParams),
}

impl Request {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut directives, task) = split(text)?;
        let (model, resume) = (directives.take("MODEL"), directives.take("RESUME"));
        // A task that opens with "Model: …" would lose its first line.
        if let Some(model) = model.as_ref().filter(|model| model.contains(char::is_whitespace)) {
            bail!("MODEL cannot be `{}`; if that line is part of the task, reword it", one_line(model, 60));
        }
        // A model or an earlier job has its own agent.
        let usual = (model.is_none() && resume.is_none()).then(|| "codex".to_owned());
        let agent = directives.take("AGENT").map(|agent| agent.to_lowercase()).or(usual);
        ensure!(agent.as_deref() != Some("both"), "a worker has one AGENT; start a worker for each");
        let agent = agent.map(AgentId::from);
        let effort = Some(directives.one_of("EFFORT", &EFFORTS)?.unwrap_or("high").to_owned());
        let sandbox = directives.one_of("SANDBOX", &["read-only", "workspace-write"])?;
        let limits = match directives.is_on("LONG")? {
            true => JobLimits {
                timeout_ms: Some(12 * 60 * MINUTE_MS),
                stall_timeout_ms: Some(20 * MINUTE_MS),
                ..JobLimits::default()
            },
            false => JobLimits::default(),
        };

        if let Some(target) = directives.take("REVIEW") {
            let (target, cwd) = (review_target(&target)?, directives.take("CWD").map(Into::into));
            ensure!(resume.is_none(), "RESUME does not go with REVIEW; leave one of them out");
            ensure!(sandbox != Some("workspace-write"), "a REVIEW cannot write; leave SANDBOX out");
            directives.refuse_the_rest("REVIEW")?;
            return Ok(Self::Review(ReviewStartParams {
                target,
                focus: Some(task),
                agent,
                model,
                effort,
                limits,
                cwd,
            }));
        }

        ensure!(!task.is_empty(), "the request has no task; put one below the directives");
        let output = directives.take("OUTPUT_FILE").map(Into::into);
        let prompt = JobPrompt { text: task, output, by_model: true, ..JobPrompt::default() };
        let worktree = resume.is_none() && directives.is_on("WORKTREE")?;
        let writes = sandbox.map_or(worktree, |sandbox| sandbox == "workspace-write");
        let schema = directives.take("SCHEMA").map(|schema| serde_json::from_str(&schema)).transpose();
        let servers = directives.take("MCP").unwrap_or_default();
        // All that widens a job is named, so a resumed one keeps none of it unasked.
        let options = JobOptions {
            agent,
            model,
            effort,
            sandbox: Some(if writes { SandboxMode::WorkspaceWrite } else { SandboxMode::ReadOnly }),
            network: Some(directives.is_on("NETWORK")?),
            mcp_servers: Some(servers.split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect()),
            schema: schema.map_err(|cause| anyhow!("SCHEMA is not JSON ({cause}); give a JSON Schema on one line"))?,
            ..JobOptions::default()
        };
        if let Some(job) = resume {
            directives.refuse_the_rest("RESUME")?;
            return Ok(Self::Resume(JobReplyParams { job, prompt, options, limits }));
        }
        let cwd = directives.take("CWD").map(Into::into);
        Ok(Self::Start(JobStartParams { prompt, options, limits, cwd, worktree, ..JobStartParams::default() }))
    }
}

#[derive(Default)]
struct Directives(BTreeMap<&'static str, String>);

impl Directives {
    fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    fn one_of(&mut self, name: &str, values: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(given) = self.take(name) else { return Ok(None) };
        let found = values.iter().copied().find(|value| value.eq_ignore_ascii_case(&given));
        found.map(Some).ok_or_else(|| bad_value(name, &given, &values.join(", ")))
    }

    fn is_on(&mut self, name: &str) -> Result<bool> {
        let value = self.one_of(name, &["on", "off", "true", "false", "yes", "no"])?;
        Ok(matches!(value, Some("on" | "true" | "yes")))
    }

    fn refuse_the_rest(&self, beside: &str) -> Result<()> {
        let is_in_force = |(_, value): &(_, &String)| !value.eq_ignore_ascii_case("off");
        match self.0.iter().find(is_in_force) {
            Some((name, _)) => bail!("{name} does not go with {beside}; leave one of them out"),
            None => Ok(()),
        }
    }
}

/// The request alone, without what Claude Code puts around a workflow's prompt or blank space at either end.
pub fn unframed(text: &str) -> String {
    let mut lines = text.lines().skip_while(|line| line.trim().is_empty()).peekable();
    let indent = if lines.next_if(|line| line.starts_with(WORKFLOW_FRAME)).is_some() { "  " } else { "" };
    let lines = lines.map(|line| line.strip_prefix(indent).unwrap_or(line));
    Vec::from_iter(lines.skip_while(|line| line.trim().is_empty())).join("\n").trim_end().to_owned()
}

/// A later message to a worker goes on with its job, unless its directives ask for other work.
pub fn resuming(job: &str, text: &str) -> String {
    let (alone, resumed) = (unframed(text), format!("RESUME: {job}\n{}", unframed(text)));
    if Request::parse(&resumed).is_ok() { resumed } else { alone }
}

/// The directives end at the first line that is not one, which a blank line is too.
fn split(text: &str) -> Result<(Directives, String)> {
    let text = unframed(text);
    let mut lines = text.lines().peekable();
    let mut directives = Directives::default();
    while let Some((given, value)) = lines.peek().and_then(|line| line.split_once(':')) {
        let Some(name) = directive_name(given.trim())? else { break };
        ensure!(!value.trim().is_empty(), "{name} has no value; give one, or leave the line out");
        ensure!(directives.0.insert(name, value.trim().to_owned()).is_none(), "{name} is there twice; keep one");
        lines.next();
    }
    let task = Vec::from_iter(lines.skip_while(|line| line.trim().is_empty())).join("\n");
    Ok((directives, task))
}

/// A misspelt directive would otherwise pass for the task, and take those below it along.
fn directive_name(given: &str) -> Result<Option<&'static str>> {
    let known = NAMES.into_iter().find(|name| name.eq_ignore_ascii_case(given));
    let looks_like_one = known.is_none() && (5..16).contains(&given.len()) && given == given.to_uppercase();
    match NAMES.iter().find(|name| looks_like_one && strsim::osa_distance(name, given) == 1) {
        Some(nearest) => bail!("{given} is not a directive; the nearest is {nearest}"),
        None => Ok(known),
    }
}

fn review_target(given: &str) -> Result<ReviewTarget> {
    let (kind, name) = given.split_once('=').unwrap_or((given, ""));
    Ok(match (kind.trim().to_lowercase().as_str(), name.trim()) {
        ("uncommitted", "") => ReviewTarget::UncommittedChanges,
        ("staged", "") => ReviewTarget::StagedChanges,
        ("base", branch) if !branch.is_empty() => ReviewTarget::BaseBranch { branch: branch.to_owned() },
        ("commit", sha) if !sha.is_empty() => ReviewTarget::Commit { sha: sha.to_owned() },
        _ => return Err(bad_value("REVIEW", given, "uncommitted, staged, base=BRANCH, commit=SHA")),
    })
}

fn bad_value(name: &str, given: &str, values: &str) -> anyhow::Error {
    anyhow!("{name} cannot be `{}`; use one of: {values}", one_line(given, 60))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn start(text: &str) -> JobStartParams {
        match Request::parse(text).unwrap() {
            Request::Start(params) => params,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_request_reads_the_same_however_it_was_typed_or_framed() {
        let clean = start("EFFORT: low\nSANDBOX: workspace-write\nCWD: /A b\nLONG: on\n\nDo it.\n  NETWORK: on\n");
        assert_eq!((clean.prompt.text.as_str(), clean.options.network), ("Do it.\n  NETWORK: on", Some(false)));
        for other in [
            "\r\n \r\neffort: LOW\r\nSandbox :Workspace-Write \r\ncwd: /A b\r\nlong: ON\r\nDo it.\r\n  NETWORK: on",
            "[Workflow harness — computed task] It follows:\n  EFFORT: low\n  SANDBOX: workspace-write\n  CWD: /A b\n  \
             LONG: on\n  \n  Do it.\n    NETWORK: on",
        ] {
            assert_eq!(format!("{:?}", start(other)), format!("{clean:?}"));
        }
    }

    #[test]
    fn the_defaults_are_codex_at_high_effort_and_read_only() {
        let JobOptions { agent, effort, sandbox, .. } = start("NOTE: this is the task").options;
        assert_eq!((agent, effort, sandbox), (Some("codex".into()), Some("high".into()), Some(SandboxMode::ReadOnly)));
        assert_eq!(start("WORKTREE: on\nx").options.sandbox, Some(SandboxMode::WorkspaceWrite));
        assert_eq!(start("MODEL: sonnet\nx").options.agent, None);
    }

    #[test]
    fn a_bad_directive_is_an_error_that_names_it() {
        for (text, named) in [
            ("EFFORT: hard\nx", "EFFORT cannot be `hard`"),
            ("SANDBOX: danger-full-access\nx", "SANDBOX cannot be"),
            ("NETWORK: maybe\nx", "NETWORK cannot be"),
            ("Model: describe it\nin full", "MODEL cannot be"),
            ("CWD:\nx", "CWD has no value"),
            ("LONG: on\nlong: off\nx", "LONG is there twice"),
            ("SANBDOX: workspace-write\nx", "the nearest is SANDBOX"),
            ("SCHEMA: {\n}\nx", "SCHEMA is not JSON"),
            ("REVIEW: base=", "REVIEW cannot be"),
            ("REVIEW: staged\nSCHEMA: {}", "SCHEMA does not go with REVIEW"),
            ("REVIEW: staged\nSANDBOX: workspace-write", "cannot write"),
            ("RESUME: a3f9\nCWD: /\nx", "CWD does not go with RESUME"),
            ("AGENT: both\nREVIEW: staged", "one AGENT"),
            ("EFFORT: low\n\n", "no task"),
        ] {
            let error = Request::parse(text).unwrap_err().to_string();
            assert!(error.contains(named), "{text:?} gave {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn nothing_below_a_blank_line_is_a_directive(task in r"(SANDBOX: workspace-write|NETWORK: on|é|:)(\n|\n\n| |MCP: a|é){0,8}x") {
            let params = start(&format!("EFFORT: low\n\n{task}"));
            prop_assert_eq!(params.options, start("EFFORT: low\nx").options);
            prop_assert_eq!(params.prompt.text, task);
        }

        #[test]
        fn no_text_writes_without_asking_to(
            text in r"((SANDBOX|sandbox|NETWORK|SCHEMA|MCP|É|\[Workflow harness)?[: ]{0,2}(on|read-only|\{|é|\PC)?(\n|\r\n|\n  )){0,5}x",
        ) {
            if let Ok(Request::Start(JobStartParams { options, prompt, .. })) = Request::parse(&text) {
                prop_assert_eq!(options.sandbox, Some(SandboxMode::ReadOnly));
                prop_assert!(prompt.text.ends_with('x'));
            }
        }
    }
}
