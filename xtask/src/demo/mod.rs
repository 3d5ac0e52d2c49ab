//! The real `claude` and `codex` behind tieline, on scripted models in a scratch project.

mod scene;

use std::{
    io::{IsTerminal, stdin, stdout},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};
use testkit::{Reply, Request, Value, World, bash, computed, json, pinned, say, think};

const PROMPT: &str = "Run the tests, and note the result.";
const TOUR: &str = "sh test.sh && echo '- The tests pass.' >>NOTES.md";

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Args {
    /// Use the Codex terminal UI instead of a browser
    #[arg(long)]
    tui: bool,
    /// Serve the web UI and print its URL, but start no browser
    #[arg(long)]
    no_open: bool,
    /// Take the pictures in docs/images afresh
    #[arg(long)]
    pub screenshot: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let mut builder = World::builder().unchecked().config("model = \"sonnet\"");
    for name in ["TERM", "COLORTERM"] {
        if let Some(value) = std::env::var_os(name) {
            builder = builder.env(name, value);
        }
    }
    let world = builder.build().await;
    scene::play(&world).await;
    for api in [&world.anthropic, &world.openai] {
        api.answer_titles("Run the tests");
        api.always("", computed(next_step));
    }

    if args.tui {
        let status = world.tieline(["tui", "-m", "sonnet"]).status().await?;
        ensure!(status.success(), "tieline tui ended with {status}");
    } else if args.screenshot {
        let images = pinned::workspace().join("docs/images");
        world.browse(&world.ui(".").await, "screenshot", &[&images.to_string_lossy()]).finished().await;
    } else if args.no_open || (stdin().is_terminal() && stdout().is_terminal()) {
        let mut ui = world.ui(".").await;
        println!("{}\nCtrl-C ends the demo and deletes its files.", ui.url);
        // The world's own environment has no display.
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        if !args.no_open && Command::new(opener).arg(&ui.url).stdout(Stdio::null()).spawn().is_err() {
            println!("`{opener}` could not start a browser. Open the URL yourself.");
        }
        ui.process.ended().await;
    } else {
        print_session(&world).await?;
    }
    Ok(())
}

/// Whatever the prompt, either model runs the tests, notes that in a file, and answers.
fn next_step(request: &Request) -> Reply {
    let is_input = |message: &&Value| message["role"] == "user" || message["type"] == "function_call_output";
    let latest = request.messages().iter().rfind(is_input).map(Value::to_string).unwrap_or_default();
    if latest.contains("tool_result") || latest.contains("function_call_output") {
        say("The tests pass, and `NOTES.md:1` says so. Only the models are scripted here, so every prompt gets this \
             answer. Claude Code, Codex and their tools are real.")
        .in_pieces(24)
    } else {
        think("I will run the tests, and then add a line to the notes.").in_pieces(8).and(bash(TOUR))
    }
}

async fn print_session(world: &World) -> Result<()> {
    let client = world.client().await;
    let turn = client.start_thread("sonnet").await.start_turn(PROMPT).await;
    loop {
        let message = client.next_message("the next event", |message| message.get("method").is_some()).await;
        match text(&message["method"]) {
            "turn/completed" => break,
            "item/completed" => print_item(&message["params"]["item"]),
            method if method.ends_with("/requestApproval") => {
                print_entry("approval", "asked for, and accepted");
                client.send(json!({"id": message["id"], "result": {"decision": "accept"}})).await;
            }
            _ => {}
        }
    }
    let outcome = turn.finished().await;
    ensure!(outcome.status == testkit::Status::Completed, "the turn failed: {}", outcome.error.unwrap_or_default());
    print_entry("NOTES.md", &world.read("NOTES.md"));
    Ok(())
}

fn print_item(item: &Value) {
    match text(&item["type"]) {
        "userMessage" => print_entry("you", text(&item["content"][0]["text"])),
        "reasoning" => print_entry("thinking", text(item["summary"].get(0).unwrap_or(&item["content"][0]))),
        "commandExecution" => {
            print_entry("command", &format!("$ {}\n{}", text(&item["command"]), text(&item["aggregatedOutput"])));
        }
        "fileChange" => {
            let change = &item["changes"][0];
            print_entry("edit", &format!("{}\n{}", text(&change["path"]), text(&change["diff"])));
        }
        "agentMessage" => print_entry("answer", text(&item["text"])),
        other => print_entry("item", other),
    }
}

fn print_entry(label: &str, body: &str) {
    for (index, line) in body.lines().enumerate() {
        println!("{:>8}  {line}", if index == 0 { label } else { "" });
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
