//! Terminals, running, files, commits, explanations, voice and the app window.

mod commit;
mod files;
mod run;
mod terminal;
mod voice;
mod window;

use testkit::{CODEX_MODEL, Client, Ran, Value, World, WorldBuilder};

/// Codex alone, which costs less to start than both agents.
fn with_codex() -> WorldBuilder {
    World::builder().without("claude").config(&format!("model = {CODEX_MODEL:?}"))
}

async fn sh(world: &World, script: &str) -> String {
    Ran::of(&mut world.command("sh", ["-ec", script])).await.success()
}

async fn commit_all(world: &World) {
    world.write(world.home.join(".gitconfig"), "[user]\nname = A\nemail = a@example.test\n");
    sh(world, "git init -qb trunk; git add -A; git commit -qm 'Open the shop'").await;
}

async fn refusal(client: &Client, method: &str, params: Value) -> String {
    client.try_call(method, params).await.expect_err("it is refused").message
}
