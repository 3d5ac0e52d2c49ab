//! The files that a job changes, in its folder or in a worktree of its own.

use testkit::{Gate, World, bash, edit, hold, json, say};

use crate::jobs::{agents, detach, outcome, sh, status, tieline};

async fn repository(world: &World) {
    sh(
        world,
        "git init -q; seq 20 >lines; echo old >gone; echo '*.local' >.gitignore; git add .; git commit -qm first",
    )
    .await;
}

#[tokio::test]
async fn the_result_lists_what_commands_and_edits_changed_and_not_what_was_dirty_before() {
    let world = World::new().await;
    repository(&world).await;
    for (agent, api) in agents(&world) {
        sh(&world, "git checkout -q .; git clean -qfd; echo mine >draft").await;
        let lines = world.project.join("lines");
        api.script([
            bash("rm gone; mkdir new; echo x >'new/a b'"),
            testkit::read(&lines),
            edit(&lines, "20", "twenty"),
            say("Done."),
        ]);
        let (_, job) = outcome(&world, &format!("run -a {agent} --sandbox workspace-write"), "go").await;
        assert_eq!(job["filesModified"], json!(["delete: gone", "modify: lines", "create: new/a b"]), "{job}");
    }
}

#[tokio::test]
async fn a_worktree_starts_from_the_files_as_they_are_and_is_applied_whole_or_not_at_all() {
    let world = World::builder().config("jobs.worktree_files = [\"env.local\"]").build().await;
    repository(&world).await;
    sh(&world, "echo draft >draft; echo listed >env.local; touch other.local").await;
    for (agent, api) in agents(&world) {
        sh(&world, "git checkout -q .; rm -f made").await;
        api.script([
            bash("test ! -e other.local && cat draft env.local >made && sed -i s/^1$/one/ lines"),
            say("Done."),
        ]);
        let (_, job) = outcome(&world, &format!("run -a {agent} --worktree"), "go").await;
        let id = job["threadId"].as_str().unwrap();
        assert_eq!(job["filesModified"], json!(["modify: lines", "create: made"]), "{job}");
        assert!(
            job["worktree"]["diff"].as_str().unwrap().contains("-1\n+one\n") && !world.project.join("made").exists()
        );

        tieline(&world, "clean --older-than", "0s").await.success();
        sh(&world, "sed -i s/^1$/uno/ lines").await;
        assert!(tieline(&world, "apply", id).await.failure().contains("lines") && !world.project.join("made").exists());
        sh(&world, "sed -i 's/^uno$/1/; s/^20$/veinte/' lines").await;
        assert_eq!(tieline(&world, "apply", id).await.success(), "modify: lines\ncreate: made\n");
        assert_eq!(sh(&world, "head -1 lines; tail -1 lines; cat made").await, "one\nveinte\ndraft\nlisted\n");
        assert!(tieline(&world, "apply", id).await.failure().contains("worktree is gone"));
    }
    assert_eq!(sh(&world, "git worktree list | wc -l; git branch --list 'tieline/*'").await, "1\n");
}

#[tokio::test]
async fn a_worktree_has_its_folders_trust_and_goes_when_it_is_empty_or_discarded() {
    let world = World::new().await;
    repository(&world).await;
    let server =
        format!("mcp_servers.own = {{ command = 'touch', args = [{:?}], required = true }}", world.outside.join("ran"));
    world.write(".codex/config.toml", format!("developer_instructions = '<of the project>'\n{server}"));
    let gate = Gate::new();
    world.openai.script([say("Nothing to do."), hold(&gate).and(bash("touch made")), say("Made.")]);
    let (_, job) = outcome(&world, "run --worktree", "go").await;
    assert!(job["worktree"].is_null() && !world.openai.last_request().contains("<of the project>"), "{job}");

    world.run(["trust"]).await.success();
    let id = detach(&world, "--worktree", "go").await;
    gate.reached().await;
    assert!(world.openai.last_request().contains("<of the project>") && !world.outside.join("ran").exists());
    assert!(tieline(&world, "discard", &id).await.failure().contains("still running"));
    gate.release();
    assert!(tieline(&world, "wait", &id).await.stderr.contains(&format!("tieline apply {id}")));
    let deletion = world.client().await.try_call("thread/delete", json!({"threadId": id})).await;
    assert!(deletion.unwrap_err().message.contains(&format!("tieline discard {id}")));
    let exported = world
        .write(world.outside.join("job.jsonl"), tieline(&world, "threads export --format jsonl", &id).await.success());
    let replacing = tieline(&world, "threads import --replace", exported.to_str().unwrap()).await;
    assert!(replacing.failure().contains("still has a worktree"));
    tieline(&world, "discard", &id).await.success();
    assert!(status(&world, &id).await["worktree"].is_null() && !world.project.join("made").exists());
    assert_eq!(std::fs::read_dir(world.tieline_home.join("worktrees")).unwrap().count(), 0);

    world.openai.script([bash("touch again"), say("Made.")]);
    let (_, job) = outcome(&world, &format!("reply {id}"), "again").await;
    assert!(job["worktree"]["diff"].to_string().contains("again") && !world.project.join("again").exists(), "{job}");
}

#[tokio::test]
async fn a_worktree_that_holds_only_an_ignored_file_is_kept() {
    let world = World::new().await;
    repository(&world).await;
    world.openai.script([testkit::write("report.local", "findings\n"), say("Written.")]);
    let (_, job) = outcome(&world, "run --worktree", "go").await;
    assert!(job["notes"].to_string().contains("report.local"), "{job}");
    assert_eq!(world.read(format!("{}/report.local", job["worktree"]["path"].as_str().unwrap())), "findings\n");
}
