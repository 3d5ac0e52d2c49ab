//! Jobs on several machines.

use std::collections::BTreeSet;

use testkit::{Background, World, json, pinned, say};
use tokio::net::TcpListener;

use super::{closed_port, machine, name_port};

#[tokio::test]
async fn the_documented_recipe_spreads_forty_jobs_and_one_list_has_them_all() {
    let here =
        World::builder().config("hosts = [\"big\", \"gone\", \"build-2\"]\nhost_timeout = \"50s\"").build().await;
    let machines = [machine("big", &here).await, machine("build-2", &here).await];
    let (_closed, port) = closed_port();
    name_port(&here, "gone", port);
    machines.iter().for_each(|(there, _)| there.openai.always("", say("Done.")));
    let tasks = BTreeSet::from_iter((0..40).map(|number| format!("task {number}: it's \"$HOME\"; `true`")));
    here.write("tasks.txt", String::from_iter(tasks.iter().map(|task| format!("{task}\n"))));

    let page = std::fs::read_to_string(pinned::workspace().join("docs/machines.md")).unwrap();
    let recipe = page.lines().find(|line| line.starts_with("parallel ")).unwrap();
    let mut spread = Background::spawn(&mut here.command("sh", ["-c", &format!("{recipe} && echo all done")]));
    spread.line_while_printing("all done").await;
    assert!(spread.exit_status().await.success());

    let listed = here.run(["jobs", "--json"]).await;
    assert!(listed.stderr.starts_with("warning: gone is left out") && listed.stderr.contains("refused"), "{listed:?}");
    let listed = listed.json();
    let jobs = listed.as_array().unwrap();
    let all = |field: &str| BTreeSet::from_iter(jobs.iter().map(|job| job[field].as_str().unwrap().to_owned()));
    assert_eq!((jobs.len(), all("preview")), (40, tasks));
    assert_eq!((all("status"), all("host")), (["completed".into()].into(), ["big".into(), "build-2".into()].into()));

    // One wait covers several hosts, and one that is down costs only its own job.
    let table = here.run(["jobs"]).await.success();
    let on = |host| table.lines().filter_map(|row| row.split(' ').next()).find(|id| id.ends_with(host)).unwrap();
    let waited = here.run(["wait", on("@big"), "lost@gone", on("@build-2")]).await;
    assert_eq!((waited.stdout.matches("Done.").count(), waited.status.code()), (2, Some(1)), "{waited:?}");
    assert!(waited.stderr.contains("cannot reach gone"), "{waited:?}");
}

#[tokio::test]
async fn a_host_that_never_answers_is_left_out() {
    let here = World::builder().config("hosts = [\"mute\"]\nhost_timeout = \"2s\"").build().await;
    let _known = machine("box", &here).await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    name_port(&here, "mute", silent.local_addr().unwrap().port());

    let listed = here.run(["peers", "--json"]).await;
    assert!(listed.stderr.contains("mute is left out: cannot reach mute: no answer"), "{listed:?}");
    assert_eq!(listed.json(), json!([]));

    // The next list does not wait as long, whatever the limit.
    here.configure("hosts = [\"mute\"]\nhost_timeout = \"1h\"");
    let listed = here.run(["jobs", "--json"]).await;
    assert!(listed.stderr.contains("mute: no answer"), "{listed:?}");
}
