use testkit::*;

#[tokio::test]
async fn a_world_ends_its_own_processes_and_no_others() {
    let (world, other) = (World::new().await, World::new().await);
    let mut own = Background::spawn(&mut world.command("sleep", ["600"]));
    let bystander = Background::spawn(&mut other.command("sleep", ["600"]));
    eventually("the process", async || world.processes_named("sleep").len() == 1).await;
    assert_eq!(world.processes()[0].pid, own.pid);
    let root = world.root.clone();

    drop(world);

    assert!(!own.exit_status().await.success());
    assert!(!root.exists());
    other.kill(bystander.pid).await;
    assert!(other.processes().is_empty());
}

#[tokio::test]
async fn a_program_can_be_left_out_or_stubbed() {
    let builder = World::builder().without("codex").without("cat").stub("claude", "echo stub $WORD");
    let world = builder.env("WORD", "here").build().await;

    let ran = Ran::of(&mut world.command("sh", ["-c", "claude; command -v codex; command -v cat; ls .."])).await;

    assert!(ran.success().starts_with("stub here\nbin\n"));
}
