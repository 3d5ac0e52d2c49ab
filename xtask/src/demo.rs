//! The real `claude` behind tieline, on a scripted model in a scratch project.

use std::{
    io::{IsTerminal, stdin, stdout},
    path::Path,
};

use anyhow::{Result, ensure};
use testkit::{Reply, Request, Value, World, bash, computed, edit, json, read, say, think};

const HEADING: &str = "# Notes\n";
const PROMPT: &str = "Run the greeter, and note that it works.";

pub async fn run() -> Result<()> {
    let mut builder = World::builder();
    for name in ["TERM", "COLORTERM"] {
        if let Some(value) = std::env::var_os(name) {
            builder = builder.env(name, value);
        }
    }
    let world = builder.build().await;
    world.write("greet.sh", "echo 'Hello from the scratch project'\n");
    let notes = world.write("NOTES.md", HEADING);
    world.anthropic.answer_titles("Try the greeter");
    world.anthropic.always("", computed(move |request| next_step(request, &notes)));
    world.openai.always("", say("The demo scripts only Claude. Pick a Claude model with /model."));

    if stdin().is_terminal() && stdout().is_terminal() {
        let status = world.tieline(["tui", "-m", "sonnet"]).status().await?;
        ensure!(status.success(), "tieline tui ended with {status}");
        Ok(())
    } else {
        print_session(&world).await
    }
}

/// Whatever the prompt, the model runs a command, reads a file, edits it and answers.
fn next_step(request: &Request, notes: &Path) -> Reply {
    let previous = request.messages().iter().rfind(|message| message["role"] == "assistant");
    let last_tool = previous.and_then(|message| message["content"].as_array()?.last()?["name"].as_str());
    match last_tool {
        Some("Bash") => read(notes),
        Some("Read") => edit(notes, HEADING, &format!("{HEADING}- Tried greet.sh.\n")),
        Some(_) => {
            say("That was the tour. Only this model is scripted: Claude Code and its tools are real.").in_pieces(12)
        }
        None => {
            think("I will run the greeter first, then add a line to the notes.").in_pieces(8).and(bash("sh greet.sh"))
        }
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
