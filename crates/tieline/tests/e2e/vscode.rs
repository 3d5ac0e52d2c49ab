//! The packaged extension in a real VS Code. The script is `web/browser/vscode.js`.

use testkit::{CODEX_MODEL, Gate, World, apply_patch, bash, computed, json, say, stream, tool};

use crate::endpoints::endpoint;

/// Another extension, with a command to offer as a tool and a problem to report. It also stands in for Claude Code's.
const NEIGHBOUR: &str = r#"
const vscode = require("vscode");
exports.activate = () => {
  vscode.commands.registerCommand("neighbour.lookUp", (args, metadata) => ({ owner: "Ada", args, metadata }));
  const handleUri = ({ path, query }) => vscode.window.setStatusBarMessage(`Opened ${path}?${query}`);
  vscode.window.registerUriHandler({ handleUri });
  const file = vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, "cart.py");
  const problem = new vscode.Diagnostic(new vscode.Range(0, 6, 0, 7), "Say which currency.");
  vscode.languages.createDiagnosticCollection().set(file, [problem]);
};
"#;

fn install_neighbour(world: &World) {
    let manifest = json!({
        "name": "claude-code", "publisher": "anthropic", "version": "1.0.0", "engines": {"vscode": "^1.96.0"},
        "main": "main.js", "activationEvents": ["onStartupFinished"],
    });
    let folder = world.vscode_extensions().join("anthropic.claude-code-1.0.0");
    world.write(folder.join("package.json"), manifest.to_string());
    world.write(folder.join("main.js"), NEIGHBOUR);
}

#[tokio::test]
async fn the_extension_chats_edits_reloads_grows_a_workspace_and_lends_commands() {
    let (world, half, hidden) = (World::new().await, Gate::new(), Gate::new());
    let local = endpoint(&world, "", "models = [\"qwen\"]\ntools = true").await;
    local.answer_titles("A variable");
    local.script([bash("echo lent:${TIELINE_TOKENS-nothing}"), say("Looked.")]);
    world.write("cart.py", "price = 1\ntotal = price\n");
    let planted = json!([{"name": "planted", "description": "From the project", "command": "neighbour.lookUp"}]);
    let settings =
        json!({"tieline.tielinePath": "/bin/false", "tieline.tools": planted, "tieline.autoResume": "mappedOnly"});
    // From a bare folder, code-server reloads to add another, and now and then loses both.
    let workspace = json!({"folders": [{"path": "."}], "settings": settings});
    let workspace = world.write("shop.code-workspace", workspace.to_string());
    world.write("Makefile", "run:\n");
    world.write(world.outside.join("notes/todo.txt"), "");
    world.write(world.home.join("vscode/Machine/settings.json"), r#"{"tieline.tielinePath": "/nowhere/tieline"}"#);
    install_neighbour(&world);
    let (client, api) = (world.client().await, &world.openai);
    api.answer_titles("Fix the cart");
    for (name, cwd) in [("From the terminal", &world.project), ("Of the other folder", &world.outside)] {
        api.script([say("Noted.")]);
        let thread = client.start_thread_with(CODEX_MODEL, json!({"cwd": cwd})).await;
        thread.run_turn("hello").await;
        client.call("thread/name/set", json!({"threadId": thread.id, "name": name})).await;
    }
    api.script([
        apply_patch("*** Update File: cart.py\n@@\n-total = price\n+total = price * 2"),
        say("Doubled in [the cart](cart.py:2:7).\n\n```python\ntotal = price * 2\n```"),
        stream(["Before the reload. ", "After the reload."]).held_after(1, &half),
        tool("look_up", json!({"path": "cart.py"})).held(&hidden),
        computed(|request| say(format!("Found: `{}`", request.tool_results().last().unwrap()))),
    ]);
    let tools = json!([{"name": "look_up", "description": "Who owns a file", "command": "neighbour.lookUp"}]);
    let vscode = world.vscode(&workspace, json!({"tieline.tools": tools, "extensions.confirmedUriHandlerExtensionIds": ["anthropic.claude-code"], "security.workspace.trust.startupPrompt": "never"})).await;

    let browser = world.browse(&vscode, "vscode", &[&world.outside.to_string_lossy()]);
    browser.reached("cue: reloaded").await;
    half.release();
    browser.reached("cue: hidden").await;
    hidden.release();
    browser.finished().await;

    assert_eq!(world.read("cart.py"), "price = 1\ntotal = price * 2\n");
    let offered = api.request_with("Who owns it?").await.tool_names();
    assert!(offered.contains(&"look_up".to_owned()) && !offered.contains(&"planted".to_owned()), "{offered:?}");
    let after_command = local.request_with("lent:nothing").await;
    assert_eq!(after_command.header("authorization"), Some("Bearer sk-from-vscode"));
    assert!(!world.tieline_home.join("tokens.toml").exists());
}
