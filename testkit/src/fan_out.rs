//! What a review in many legs asks of Claude, done three ways by the real programs. The models are scripted: whoever
//! reviews reads the diff and three files, a request for each, and answers.

use crate::{Claude, FORWARDER, Ran, Reply, Request, World, bash, computed, forward, json, say, tool};

const READS: [&str; 4] = ["git diff", "cat a", "cat b", "cat c"];
const ANSWER: &str = "Line 7 of a is off by one.";

#[derive(Clone, Copy)]
pub enum Way {
    Native,
    Forwarders,
    Direct,
}

fn review(request: &Request) -> Reply {
    READS.get(request.tool_results().len()).map_or_else(|| say(ANSWER), bash)
}

/// Requests and kilobytes per leg, with those of the main loop.
pub async fn cost(way: Way, legs: usize) -> [f64; 2] {
    let world = World::new().await;
    let files = "git init -q; for f in a b c; do seq -f 'let value_%g = compute(input, options);' 200 >$f; done; \
        git add .; sed -i 7s/input/other/ a b c";
    Ran::of(&mut world.command("sh", ["-c", files])).await.success();
    world.run(["setup", "--yes"]).await.success();

    let tasks = (1..=legs).map(|leg| format!("Review the changes, for concern {leg}."));
    let subagents = |kind: &str| {
        let call = |task| {
            tool(
                "Agent",
                json!({"description": "leg", "prompt": task, "subagent_type": kind, "run_in_background": false}),
            )
        };
        tasks.clone().map(call).reduce(Reply::and).unwrap()
    };
    let starts = Vec::from_iter(tasks.clone().map(|task| format!("$(tieline run -a codex -d '{task}' </dev/null)")));
    let steps = match way {
        Way::Native => vec![subagents("general-purpose")],
        Way::Forwarders => vec![subagents("tieline:codex-worker")],
        Way::Direct => vec![
            tool("Skill", json!({"skill": "tieline:dispatch"})),
            bash(format!("tieline wait {}", starts.join(" "))),
        ],
    };
    world.anthropic.when("MAIN LOOP", steps.into_iter().chain([say("Done.")]));
    world.anthropic.always(FORWARDER, computed(forward));
    world.anthropic.always("", computed(review));
    world.openai.always("", computed(review));

    let mut claude = Claude::start(&world, &[]).await;
    claude.prompt("MAIN LOOP: review the changes").await;
    claude.result().await;
    assert_eq!(world.anthropic.last_request().count(ANSWER), legs);
    let requests = world.anthropic.requests();
    let bytes: usize = requests.iter().map(|request| request.body.to_string().len()).sum();
    [requests.len() as f64, bytes as f64 / 1000.0].map(|total| total / legs as f64)
}
