//! A review is a read-only job for each reviewer, which is given the diff and answers with findings.

use std::sync::Arc;

use tieline_config::{Config, is_trusted};
use tieline_protocol::{
    Error, ReviewTarget,
    methods::{JobList, JobOptions, JobPrompt, JobStartParams, ReviewStartParams},
};
use tieline_workspace::{Diff, review_diff};

use super::{Caller, findings, options};
use crate::{
    Result,
    catalog::Catalog,
    hub::{Hub, blocking},
};

/// About 60,000 tokens, which leaves any model room to read the code around the changes.
const MAX_DIFF_BYTES: usize = 200_000;
const MAX_LISTED_FILES: usize = 2000;

const INSTRUCTIONS: &str = "Report the faults that their author would want to fix: wrong behaviour, lost data, security \
    holes, races, and slowness that users would notice. Read the code around a change before you judge it, and report \
    only what you can show. Leave out matters of style, and faults that were there before. Change no file.\n\n\
    Severity is critical if it must not ship, high if it goes wrong in ordinary use, medium if it does so in rare \
    cases, and otherwise low. Answer with JSON that fits the schema. If all is well, give no findings.";

pub async fn start(hub: &Arc<Hub>, caller: &Caller, params: ReviewStartParams) -> Result<JobList> {
    let ReviewStartParams { target, focus, agent, model, effort, limits, cwd } = params;
    let agents = match agent.as_ref().is_some_and(|agent| agent.as_str().eq_ignore_ascii_case("both")) {
        true => Vec::from(options::PROGRAMS.map(|(name, _)| Some(name.into()))),
        false => vec![agent],
    };
    if agents.len() > 1 && model.is_some() {
        return Err(Error::invalid("a model belongs to one agent; leave it out, or name one reviewer"));
    }
    // Neither reviewer starts unless both can.
    for agent in agents.iter().flatten().filter(|_| agents.len() > 1) {
        options::check_installed(caller, agent)?;
        options::checked_effort(&*Catalog::load(hub, caller.context())?.agent(agent)?, effort.as_deref())?;
    }
    let folder = options::folder(&caller.cwd, &cwd.unwrap_or_default())?;
    let diff = blocking({
        let (context, config, folder, target) =
            (caller.context().clone(), Config::load(&hub.home)?, folder.clone(), target.clone());
        move || review_diff(&target, &context.environment, &folder, is_trusted(&config, &context.environment, &folder))
    });
    let diff = diff.await?.map_err(Error::failed)?;
    if diff.as_ref().is_some_and(|diff| diff.files.is_empty()) {
        return Ok(JobList { jobs: Vec::new(), findings: Some(Vec::new()) });
    }
    let (prompt, notes) = prompt(&target, focus.as_deref(), diff);

    let mut started = JobList::default();
    for agent in agents {
        let options = JobOptions {
            agent,
            model: model.clone(),
            effort: effort.clone(),
            schema: Some(findings::schema()),
            ..JobOptions::default()
        };
        let params =
            JobStartParams { prompt: prompt.clone(), options, limits, cwd: Some(folder.clone()), ..Default::default() };
        match super::start::start(hub, caller, params, Some(notes.clone())).await {
            Ok(job) => started.jobs.push(job),
            Err(error) => {
                for job in &started.jobs {
                    hub.jobs.cancel(&job.thread_id).await;
                }
                return Err(error);
            }
        }
    }
    Ok(started)
}

/// The prompt, and the notes for the result.
fn prompt(target: &ReviewTarget, focus: Option<&str>, diff: Option<Diff>) -> (JobPrompt, Vec<String>) {
    let mut text = match target {
        ReviewTarget::Custom { instructions } => {
            format!("Review the code, as follows: {instructions}\n\n{INSTRUCTIONS}")
        }
        _ => format!("Review {target}. The diff follows.\n\n{INSTRUCTIONS}"),
    };
    text.extend(
        focus.filter(|focus| !focus.trim().is_empty()).map(|focus| format!("\n\nLook most closely at: {focus}")),
    );
    let mut notes = Vec::new();
    let context = diff.map(|Diff { files, mut patch, truncated }| {
        if truncated || patch.len() > MAX_DIFF_BYTES {
            patch.truncate(patch.floor_char_boundary(MAX_DIFF_BYTES));
            patch += &format!("\n[The diff is cut here. It has {} files:]\n", files.len());
            patch.extend(files.iter().take(MAX_LISTED_FILES).map(|file| format!("{file}\n")));
            text += "\n\nThe diff is too large to give whole. Use git to read the rest of it.";
            notes.push(format!(
                "The reviewer was given the first {MAX_DIFF_BYTES} bytes of the diff, and told to read the rest."
            ));
        }
        patch
    });
    (JobPrompt { text, context, ..JobPrompt::default() }, notes)
}
