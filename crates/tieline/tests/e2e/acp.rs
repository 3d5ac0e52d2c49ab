//! `tieline acp` under the official TypeScript client. The script is `web/browser/acp.js`.

use testkit::{
    CODEX_MODEL, Gate, Reply, ScriptedApi, World, bash, edit, http_error, json, mcp_tool, pinned, read, say, stream,
    think, tool, write,
};

use crate::claude_scene::{MCP_SERVER, PNG, trusted};

fn session(world: &World, vendor: &str, plan: Reply) -> Vec<Reply> {
    let file = world.write(format!("{vendor} notes.txt"), "one\ntwo\n");
    vec![
        think("Let me look.").and(plan),
        read(&file),
        edit(&file, "two", "2"),
        bash("touch declined"),
        mcp_tool("My_notes", "look", json!({})),
        stream(["All ", "done."]),
        bash(format!("touch made-by-{vendor}")),
        say("Made it."),
        say("Your turn now."),
        stream(["For ever", " and ever"]).held_after(1, &Gate::new()),
        say("Pruned."),
        say("<summary>The notes were tidied.</summary>"),
    ]
}

#[tokio::test]
async fn the_official_client_drives_a_session_with_each_vendor_while_the_web_ui_follows() {
    let builder = World::builder().stub("notes-server", MCP_SERVER).env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1");
    let world = trusted(builder.codex_config("tools.update_plan.enabled = true")).await;
    world.write("pixel.png", PNG);
    world.write(".claude/skills/prune/SKILL.md", "---\nname: prune\ndescription: Prunes\n---\nCut in winter.");
    let (claude, codex) = (&world.anthropic, &world.openai);
    claude.answer_titles("Tidying");
    claude.script(session(&world, "claude", tool("TaskCreate", json!({"subject": "Tidy up", "description": "All"}))));
    let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}]);
    let question = json!({"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": options});
    claude.script([tool("AskUserQuestion", json!({"questions": [question]})), mcp_tool("My_notes", "ask", json!({}))]);
    let task = json!({"description": "Help", "prompt": "Write it", "subagent_type": "general-purpose", "run_in_background": false});
    claude.script([say("Blue and teal."), tool("Agent", task), write(world.project.join("helped"), "yes\n")]);
    claude.script([stream(["Subagent's ", "words."]), say("Delegated."), say("Taken over.")]);
    codex.script([say("Taken over.")]);
    let plan = json!({"plan": [{"step": "Tidy up", "status": "in_progress"}]});
    codex.script(session(&world, "codex", tool("update_plan", plan)));
    codex.script([http_error(400, "no such luck")]);

    let tools = pinned::folder();
    world.browse(&world.ui(".").await, "acp", &[&tools.to_string_lossy(), CODEX_MODEL]).finished().await;

    let was_sent = |api: &ScriptedApi, words: &[&str]| {
        api.requests().iter().any(|request| words.iter().all(|word| request.contains(word)))
    };
    for (api, vendor) in [(claude, "claude"), (codex, "codex")] {
        assert!(was_sent(api, &[&format!("{vendor} notes.txt:"), "unsaved-words", "iVBORw0KGgo"]), "{vendor}");
        assert!(world.project.join(format!("made-by-{vendor}")).exists());
    }
    assert!(was_sent(claude, &["the roses", "Cut in winter."]));
    assert!(was_sent(claude, &[r#""Which colour?"="Blue""#, "colour:teal"]));
}
