use testkit::*;

#[tokio::test]
async fn each_private_sshd_logs_in_to_its_own_world() {
    let (here, one, two) = (World::new().await, World::new().await, World::new().await);
    let servers = [Sshd::start("one", &one).await, Sshd::start("two", &two).await];
    servers.iter().for_each(|server| server.make_known_to(&here));

    for (host, world) in [("one", &one), ("two", &two)] {
        let said = Ran::of(&mut here.command("ssh", [host, "echo $PWD $TIELINE_HOME"])).await.success();
        assert_eq!(said, format!("{} {}\n", world.home.display(), world.tieline_home.display()));
    }

    let mut session = Background::spawn(&mut here.command("ssh", ["one", "echo in; sleep 600"]));
    session.line_with("in").await;
    servers[0].drop_connections();
    assert_eq!(session.exit_status().await.code(), Some(255));
    servers[0].set_down(true);
    Ran::of(&mut here.command("ssh", ["one", "true"])).await.failure();
    assert_eq!(servers[0].connections(), 2);
}
