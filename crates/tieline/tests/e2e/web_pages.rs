//! The web UI in Chromium, on the real hub and agents. Each test sets the scene for a script in `web/browser`.

use std::os::unix::fs::MetadataExt;

use testkit::{
    CODEX_MODEL, Gate, Ran, ScriptedApi, World, bash, edit, hold, http_error, json, mcp_tool, read, say, stream, think,
    tool, write,
};

use crate::{claude_scene::with_mcp_server, codex_history::quit, usage::with_chatgpt_plan};

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const RICH_REPLY: &str = r#"Inline $a^2$ and \(b^2\), at $5 or $6.

$$c^2$$

\[
d^2
\]

```rust
fn main() {}
```

```mermaid
flowchart LR
  A --> B
```

See [the notes](notes.txt:2:3), ![far](https://example.test/pixel.png) and [a trap](javascript:alert(1)).

<img src=x onerror=alert(1)>"#;

fn title_all(world: &World, title: &str) {
    [&world.anthropic, &world.openai].into_iter().for_each(|api| api.answer_titles(title));
}

async fn commit_all(world: &World) {
    let commit = "git init -qb trunk && git add -A && git -c user.name=A -c user.email=a@example.test commit -qm first";
    Ran::of(&mut world.command("sh", ["-c", commit])).await.success();
}

#[tokio::test]
async fn a_chat_streams_queues_steers_and_shows_markup_as_text() {
    let (world, half, end) = (World::new().await, Gate::new(), Gate::new());
    let notes = world.write("notes.txt", "one\ntwo words\n");
    commit_all(&world).await;
    title_all(&world, &format!("Tour {MARKUP}"));
    let paragraphs = (1..=90).map(|number| format!("Paragraph {number}.\n\n"));
    world.anthropic.script([
        think("Let me look.").and(read(&notes)),
        bash(format!(r"seq 6; printf '\033[31mred\033[0m {MARKUP}\n'")),
        write(world.project.join(format!("{MARKUP}.txt")), "made\n"),
        say(RICH_REPLY),
        stream(paragraphs).held_after(60, &half),
        say("Steered."),
        say("Answer to B."),
        say("Answer to A."),
        say("Never finished").held(&end),
    ]);
    world.openai.script([say("Codex here."), http_error(500, "The server is on fire")]);
    let browser = world.browse(&world.ui(".").await, "chat", &[]);

    browser.reached("cue: finish the long reply").await;
    half.release();

    browser.finished().await;
    let request = world.anthropic.last_request();
    assert_eq!(
        ["the tour of @notes.txt", "go left", "queued A, edited", "queued B", "queued C"]
            .map(|text| request.count(text)),
        [1, 1, 1, 1, 0]
    );
    assert!(request.contains("image/png") && world.openai.last_request().contains("Answer to A."));
}

#[tokio::test]
async fn requests_reach_two_tabs_and_a_lost_hub_is_caught_up_with() {
    let (world, gate) = (with_mcp_server().await, Gate::new());
    title_all(&world, "Asking");
    world.write(".claude/skills/prune/SKILL.md", "---\nname: prune\ndescription: Prunes\n---\nCut in winter.");
    let options = json!([{"label": "Quince", "description": "Tart"}, {"label": "Fig", "description": "Sweet"}]);
    let question = json!({"question": "Which fruit?", "header": "Fruit", "options": options, "multiSelect": false});
    world.anthropic.script([
        bash("touch allowed"),
        write(world.project.join("declined"), "no\n"),
        tool("AskUserQuestion", json!({"questions": [question]})),
        mcp_tool("my__notes", "ask", json!({})),
        say("All answered."),
        tool("Agent", json!({"description": "Count", "prompt": "count the sheep", "run_in_background": false})),
        write(world.project.join("sheep"), "three\n"),
        say("Three sheep."),
        say("The subagent is done."),
        tool("ExitPlanMode", json!({"plan": "1. Pick the figs"})),
        say("That is my plan."),
        say("Figs picked."),
        say("Half an answer").held(&gate),
        say("Back again."),
        say("Skill used."),
        say("On the way").held(&gate),
    ]);
    let browser = world.browse(&world.ui(".").await, "asking", &[]);

    browser.reached("cue: kill the hub").await;
    world.kill_hub().await;

    browser.finished().await;
    assert!(world.project.join("allowed").exists() && !world.project.join("declined").exists());
    let results = world.anthropic.request_with("mauve").await.tool_results().join("\n");
    assert!(results.contains("Fig"), "{results}");
    assert!(world.anthropic.request_with("the fig tree").await.contains("Cut in winter."));
}

#[tokio::test]
async fn a_turns_checklist_retries_and_notices_outlast_a_reload_and_limits_are_shown() {
    let builder = World::builder()
        .env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1")
        .env("CLAUDE_CODE_MAX_RETRIES", "1")
        .env("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat-scripted")
        .codex_config("features.request_permissions_tool = true");
    let ((world, _client), retry, job) = (with_chatgpt_plan(builder).await, Gate::new(), Gate::new());
    title_all(&world, "Garden");
    let create = |subject| tool("TaskCreate", json!({"subject": subject, "description": subject}));
    world.anthropic.script([
        create("Dig the bed").and(create("Plant the figs")),
        tool("TaskUpdate", json!({"taskId": "1", "status": "completed"})).and(bash("seq -f 'seed %g.' 2500")),
        http_error(500, "it broke"),
        hold(&retry).and(say("The bed is dug.")),
        mcp_tool("tieline", "run", json!({"agent": "codex", "prompt": "Count the figs", "background": true})),
        say("Codex is counting."),
        say("So there are nine."),
    ]);
    let wanted = json!({"network": {"enabled": true}, "file_system": {"write": [world.outside]}});
    world.openai.script([
        say("There are **nine** figs.").held(&job),
        tool("request_permissions", json!({"reason": "To store the harvest", "permissions": wanted})),
        bash(format!("touch {}/harvest", world.outside.display())),
        say("Stored."),
    ]);
    let browser = world.browse(&world.ui(".").await, "status", &[]);

    browser.reached("cue: answer the retry").await;
    retry.release();
    browser.reached("cue: end the job").await;
    job.release();

    browser.finished().await;
    assert!(world.outside.join("harvest").exists());
}

#[tokio::test]
async fn a_long_thread_is_paged_under_the_reader_and_searched_whole() {
    let (world, endpoint) = (World::new().await, ScriptedApi::responses().await);
    endpoint.always("", say("Noted."));
    world.configure(&format!("[endpoints.local]\nbase_url = \"{}\"\nmodels = [\"qwen\"]", endpoint.url));
    let client = world.client().await;
    let (long, other) = (client.start_thread("local/qwen").await, client.start_thread(CODEX_MODEL).await);
    world.openai.script([say("Noted.")]);
    other.run_turn("Another thread").await;
    client.call("thread/settings/update", json!({"threadId": other.id, "model": "local/qwen"})).await;
    other.run_turn("Go on").await;
    for number in 1..=150 {
        long.run_turn(&format!("Prompt {number}.")).await;
    }

    world.browse(&world.ui(".").await, "paging", &[&long.id]).finished().await;
}

#[tokio::test]
async fn history_is_diffed_rewound_forked_exported_and_handed_off() {
    let world = World::new().await;
    let list = world.write("list.txt", "apple\npear\n");
    commit_all(&world).await;
    title_all(&world, "Fruit");
    world.anthropic.script([
        say("From the stock program."),
        say("Hello."),
        read(&list),
        edit(&list, "pear", "quince"),
        say("Swapped."),
    ]);
    Ran::of(world.claude(["-p", "a native prompt"]).stdin(std::process::Stdio::null())).await.success();

    world.openai.script([say("From the other process.")]);
    let held = world.codex_client().await.start_thread(CODEX_MODEL).await;
    held.run_turn("a held prompt").await;
    let browser = world.browse(&world.ui(".").await, "history", &[&held.id]);

    browser.reached("cue: close the other Codex").await;
    quit(&held).await;

    browser.finished().await;
}

#[tokio::test]
async fn one_prompt_goes_to_both_vendors_and_a_turn_to_the_other_for_review() {
    let (world, gate) = (World::new().await, Gate::new());
    world.write("list.txt", "apple\n");
    commit_all(&world).await;
    title_all(&world, "Fruit");
    world.anthropic.script([say("Apples are blue."), bash("echo claude >>list.txt"), say("Claude added a line.")]);
    world.openai.script([
        say("Apples are not blue."),
        bash("echo codex >>list.txt"),
        say("Codex added a line.").held(&gate),
    ]);
    let browser = world.browse(&world.ui(".").await, "jobs", &[]);

    browser.reached("cue: let Codex finish").await;
    gate.release();

    browser.finished().await;
    assert_eq!(world.read("list.txt"), "apple\ncodex\n");
    assert!(world.openai.request(0).await.contains("Apples are blue."));
}

#[tokio::test]
async fn a_first_run_says_what_to_do_and_an_endpoints_token_is_write_only() {
    let world = World::builder()
        .without("codex")
        .without("secret-tool")
        .without("security")
        .env_remove("ANTHROPIC_API_KEY")
        .build()
        .await;
    for file in ["api/file", "site/file"] {
        world.write(file, "");
    }
    world.write("shop.code-workspace", r#"{"folders": [{"path": "api"}, {"path": "site", "name": "Front end"}]}"#);
    let endpoint = ScriptedApi::responses().await;
    endpoint.answer_titles("Local chat");
    endpoint.always("", say("A local answer.").usage(1200, 300));

    world.browse(&world.ui("shop.code-workspace").await, "settings", &[&endpoint.url]).finished().await;

    assert_eq!(endpoint.last_request().header("authorization"), Some("Bearer sk-private"));
    let config = world.read(world.tieline_home.join("config.toml"));
    assert!(config.contains("model = \"local/qwen\"") && !config.contains("sk-private"), "{config}");
    assert_eq!(world.tieline_home.join("tokens.toml").metadata().unwrap().mode() & 0o777, 0o600);
}
