//! Reviews: from a shell, by two agents at once, and in a Claude thread.

use testkit::{Gate, Status, Value, World, bash, hold, http_error, json, say};

use crate::jobs::{outcome, sh, structured, tieline};

async fn changed_repository() -> World {
    let world = World::new().await;
    sh(&world, "git init -qb main; seq 30 >code; git add .; git commit -qm first; echo '<staged>' >>code; git add .; echo '<untracked>' >new").await;
    world
}

fn review(summary: &str, findings: &[(u32, &str, &str)]) -> Value {
    let finding = |(line, severity, title): &(u32, &str, &str)| json!({"file": "./code", "line": line, "severity": severity, "title": title, "body": "Why."});
    json!({"summary": summary, "findings": Vec::from_iter(findings.iter().map(finding))})
}

#[tokio::test]
async fn a_review_is_given_its_diff_changes_nothing_and_fails_at_the_chosen_severity() {
    let world = changed_repository().await;
    let answer = structured("codex", review("One fault.", &[(31, "medium", "Off by one")]));
    world.openai.script([bash("rm code"), answer.clone(), answer]);
    let ran = tieline(&world, "review --staged --fail-on high", "<the focus>").await.success();
    assert_eq!(ran, "codex: One fault.\n\ncode:31: medium: Off by one [codex]\n  Why.\n");
    let asked = world.openai.request(0).await;
    assert!(asked.contains("+<staged>") && asked.contains("<the focus>") && !asked.contains("<untracked>"));
    assert!(world.project.join("code").exists());

    assert_eq!(tieline(&world, "review --fail-on", "medium").await.status.code(), Some(4));
    assert!(world.openai.last_request().contains("+<untracked>"));

    assert!(tieline(&world, "review --base", "nowhere").await.failure().contains("no branch or commit `nowhere`"));
    sh(&world, "git add .; git commit -qm second").await;
    assert_eq!(tieline(&world, "review --fail-on", "low").await.success(), "There are no changes to review.\n");
    assert_eq!(world.openai.requests().len(), 3);
}

#[tokio::test]
async fn both_reviewers_are_merged_and_the_review_fails_if_either_does() {
    let world = changed_repository().await;
    let of_codex = structured("codex", review("Two.", &[(3, "low", "Only Codex"), (30, "medium", "Overflow")]));
    world.openai.script([of_codex.clone(), of_codex]);
    world
        .anthropic
        .script([structured("claude", review("One.", &[(31, "critical", "It wraps")])), http_error(429, "slow down")]);
    let (code, merged) = outcome(&world, "review --fail-on critical -a both", "--uncommitted").await;
    let brief = |finding: &Value| json!([finding["line"], finding["severity"], finding["reviewers"]]);
    let findings = Value::from_iter(merged["findings"].as_array().unwrap().iter().map(brief));
    assert_eq!((code, findings), (4, json!([[30, "critical", ["codex", "claude"]], [3, "low", ["codex"]]])));

    // That it could not review is not the same as that it found faults, or none.
    let ran = tieline(&world, "review --fail-on low -a", "both").await;
    assert!(
        ran.status.code() == Some(1) && ran.stdout.contains("Overflow") && ran.stderr.contains("on claude"),
        "{ran:?}"
    );
}

#[tokio::test]
async fn a_claude_thread_shows_a_review_as_codex_does_and_its_model_then_knows_the_findings() {
    let world = changed_repository().await;
    let gate = Gate::new();
    world.anthropic.script([
        structured("claude", review("One.", &[(31, "high", "<the fault>")])),
        say("Fixed."),
        hold(&gate),
    ]);
    let thread = world.client().await.start_thread("sonnet").await;
    let start = async || {
        let started = thread.call("review/start", json!({"target": {"type": "uncommittedChanges"}})).await;
        thread.turn(started["turn"]["id"].as_str().unwrap())
    };
    let reviewed = start().await.completed().await;
    assert_eq!(reviewed.item_types(), ["enteredReviewMode", "exitedReviewMode", "agentMessage"]);
    assert!(reviewed.answer().contains("code:31: high: <the fault>"));
    thread.run_turn("fix it").await;
    assert!(world.anthropic.last_request().contains("the fault"));

    let turn = start().await;
    gate.reached().await;
    turn.interrupt().await;
    assert_eq!(turn.finished().await.status, Status::Interrupted);
    assert_eq!(world.run(["jobs", "--unfinished", "--json"]).await.json(), json!([]));
}
