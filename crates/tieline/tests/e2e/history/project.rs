//! The mirror and the observation records.

use std::{fs, path::Path};

use testkit::{ScriptedApi, Thread, Value, World, eventually, json, say};

use super::{exchanges, messages, threads};
use crate::endpoints::{MODEL, endpoint};

async fn configured(world: &World, keys: &str) -> ScriptedApi {
    endpoint(world, &format!("[folders.{}]\n{keys}", json!(world.project)), "").await
}

async fn chat(api: &ScriptedApi, thread: &Thread, name: &str) {
    api.script([say(format!("said-{name}"))]);
    thread.run_turn(&format!("ask-{name}")).await;
}

async fn holds(file: &Path, text: &str) {
    eventually("the mirror to be written", async || {
        fs::read_to_string(file).is_ok_and(|content| content.contains(text))
    })
    .await;
}

#[tokio::test]
async fn a_mirror_travels_with_the_project_both_ways() {
    let (first, second) = (World::new().await, World::new().await);
    let api = configured(&first, "mirror = true").await;
    let thread = first.client().await.start_thread(MODEL).await;
    let name = format!(".tieline/threads/{}.jsonl", thread.id);
    chat(&api, &thread, "one").await;
    holds(&first.project.join(&name), "said-one").await;

    second.write(&name, first.read(&name));
    assert_eq!(threads(&second, &["sync"]).await["threads"], json!([]), "a project cannot turn it on");
    let other_api = configured(&second, "mirror = true").await;
    assert_eq!(threads(&second, &["sync"]).await["threads"][0]["threadId"], thread.id);
    let copy = second.client().await.resume(&thread.id).await;
    assert_eq!(copy.opened["cwd"], json!(second.project));
    chat(&other_api, &copy, "two").await;
    holds(&second.project.join(&name), "said-two").await;

    // What a pull brought, even as a conflict, is taken in before the file is written again.
    first.write(&name, format!("<<<<<<< HEAD\n{}=======\n{}>>>>>>> theirs\n", first.read(&name), second.read(&name)));
    chat(&api, &thread, "three").await;
    holds(&first.project.join(&name), "said-three").await;
    assert_eq!(messages(&first, &thread.id).await, exchanges(&["one", "three", "two"]));
    assert!(first.read(&name).contains("said-two"));

    thread.call("thread/delete", json!({})).await;
    eventually("the file to go", async || !first.project.join(&name).exists()).await;
    first.write(&name, second.read(&name));
    assert_eq!(threads(&first, &["sync"]).await["threads"], json!([]));
}

#[tokio::test]
async fn each_prompt_is_observed_only_where_that_is_asked_for() {
    let world = World::new().await;
    let mut records = Vec::new();
    for keys in ["", "observations = \"without-text\"", "observations = \"with-text\""] {
        let api = configured(&world, keys).await;
        chat(&api, &world.client().await.start_thread(MODEL).await, "one").await;
        world.stop_hub().await;
        assert_eq!(world.project.join(".tieline").exists(), !keys.is_empty());
        let mut files = Vec::from_iter(
            fs::read_dir(world.project.join(".tieline/observations"))
                .into_iter()
                .flatten()
                .flatten()
                .map(|file| file.path()),
        );
        files.sort();
        records = files.iter().map(|file| serde_json::from_str::<Value>(&world.read(file)).unwrap()).collect();
    }
    let facts =
        Vec::from_iter(records.iter().map(|record| json!([record["agent"], record["model"], record["prompt"]])));
    assert_eq!(facts, [json!(["local", MODEL, null]), json!(["local", MODEL, "ask-one"])]);
}

#[tokio::test]
async fn a_link_in_the_project_does_not_lead_the_mirror_out_of_it() {
    let world = World::new().await;
    let api = configured(&world, "mirror = true\nobservations = \"with-text\"").await;
    std::os::unix::fs::symlink(&world.outside, world.project.join(".tieline")).unwrap();

    chat(&api, &world.client().await.start_thread(MODEL).await, "one").await;

    assert!(world.run(["threads", "sync"]).await.failure().contains("is a link"));
    world.stop_hub().await;
    assert_eq!(fs::read_dir(&world.outside).unwrap().count(), 0);
}
