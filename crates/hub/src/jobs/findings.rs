//! What reviewers find, and where two of them agree.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_protocol::{Finding, JobResult, Severity, methods::JobList};

/// Two reviewers who mean the same fault often name lines this far apart.
const NEAR_LINES: u64 = 3;

/// In the strict form that OpenAI's models need: every field required, and no others.
pub fn schema() -> Value {
    let object = |properties: Value| {
        let required = Vec::from_iter(properties.as_object().into_iter().flat_map(|fields| fields.keys()));
        json!({"type": "object", "required": required, "additionalProperties": false, "properties": properties})
    };
    let finding = object(json!({
        "file": {"type": "string", "description": "The path from the top of the repository"},
        "line": {"type": ["integer", "null"], "minimum": 1, "description": "In the file as it is after the change"},
        "severity": {"type": "string", "enum": Severity::ALL},
        "title": {"type": "string", "description": "The fault, in one line"},
        "body": {"type": "string", "description": "When it goes wrong, what happens then, and how to put it right"},
    }));
    object(json!({"findings": {"type": "array", "items": finding}, "summary": {"type": "string"}}))
}

/// Splits a review's answer, which fits the [`schema`], into its summary and its findings.
pub fn take_from_answer(job: &mut JobResult) -> serde_json::Result<()> {
    #[derive(Deserialize)]
    struct Answer {
        summary: String,
        findings: Vec<Finding>,
    }
    let Answer { summary, mut findings } = serde_json::from_str(&job.content)?;
    for finding in &mut findings {
        let plain = finding.file.strip_prefix(".").or(finding.file.strip_prefix(&job.cwd)).unwrap_or(&finding.file);
        (finding.file, finding.reviewers) = (plain.to_owned(), vec![job.agent.clone()]);
    }
    (job.content, job.findings) = (summary, Some(merge([findings])));
    Ok(())
}

/// The jobs, with the findings of reviews that have all ended moved into one list.
pub fn merged(mut jobs: Vec<JobResult>) -> JobList {
    let is_review = jobs.iter().all(|job| job.status.has_ended()) && jobs.iter().any(|job| job.findings.is_some());
    let findings = is_review.then(|| merge(jobs.iter_mut().filter_map(|job| job.findings.take())));
    JobList { jobs, findings }
}

/// The worst first. Findings of different reviewers at one place become one, which keeps the words of both.
fn merge(reviews: impl IntoIterator<Item = Vec<Finding>>) -> Vec<Finding> {
    let mut all: Vec<Finding> = Vec::new();
    for new in reviews.into_iter().flatten() {
        let distance = |known: &Finding| {
            let is_other =
                known.file == new.file && !new.reviewers.iter().any(|reviewer| known.reviewers.contains(reviewer));
            Some(known.line?.abs_diff(new.line?)).filter(|&lines| is_other && lines <= NEAR_LINES)
        };
        match all.iter_mut().filter_map(|known| Some((distance(known)?, known))).min_by_key(|(lines, _)| *lines) {
            Some((_, known)) => {
                known.body += &format!("\n\n{}: {}\n{}", new.reviewers[0], new.title, new.body);
                known.severity = known.severity.max(new.severity);
                known.reviewers.extend(new.reviewers);
            }
            None => all.push(new),
        }
    }
    all.sort_by_cached_key(|finding| {
        (Reverse((finding.severity, finding.reviewers.len())), finding.file.clone(), finding.line)
    });
    all
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    fn review(reviewer: &'static str) -> impl Strategy<Value = Vec<Finding>> {
        let place = (select(&["a", "b"][..]), prop::option::of(1..20u64), select(&Severity::ALL[..]));
        prop::collection::vec(place, 0..8).prop_map(move |places| {
            let finding = |(index, (file, line, severity)): (usize, (&str, _, _))| {
                let (title, body) = (String::new(), format!("<{reviewer} {index}>"));
                Finding { file: file.into(), line, severity, title, body, reviewers: vec![reviewer.into()] }
            };
            places.into_iter().enumerate().map(finding).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn merging_loses_no_finding_and_softens_none(first in review("claude"), second in review("codex")) {
            let merged = merge([first.clone(), second.clone()]);
            for finding in first.iter().chain(&second) {
                let holders = Vec::from_iter(merged.iter().filter(|merged| merged.body.contains(&finding.body)));
                prop_assert!(matches!(holders[..], [one] if one.file == finding.file && one.severity >= finding.severity));
            }
            prop_assert_eq!(merged.iter().map(|finding| finding.reviewers.len()).sum::<usize>(), first.len() + second.len());
            prop_assert!(merged.iter().all(|finding| finding.reviewers.len() <= 2));
            prop_assert!(merged.is_sorted_by_key(|finding| Reverse(finding.severity)));
        }
    }
}
