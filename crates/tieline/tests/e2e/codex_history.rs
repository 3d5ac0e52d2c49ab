//! Threads that tieline shares with plain Codex.

use std::process::Stdio;

use testkit::{
    CODEX_MODEL, Client, Gate, Outcome, Ran, Status, Thread, Value, World, bash, eventually, json, say, stream,
};

use crate::endpoints::{self, endpoint};

async fn listed(client: &Client, params: Value) -> Vec<String> {
    let threads = client.list_all("thread/list", params).await;
    threads.iter().map(|thread| thread["name"].as_str().or(thread["preview"].as_str()).unwrap().to_owned()).collect()
}

fn answers(history: &[Outcome]) -> Vec<&str> {
    history.iter().map(Outcome::answer).collect()
}

/// Ends a plain Codex, which frees its threads.
pub async fn quit(thread: &Thread) {
    thread.client.close().await;
    thread.client.exit_status().await;
}

/// Resumes a thread in a plain Codex, as soon as tieline has let go of it.
async fn take_back(world: &World, id: &str) -> Thread {
    let codex = world.codex_client().await;
    eventually("the lock to be free", async || codex.try_call("thread/resume", json!({"threadId": id})).await.is_ok())
        .await;
    codex.resume(id).await
}

#[tokio::test]
async fn a_codex_thread_is_listed_and_resumes_in_place_with_its_own_settings() {
    let world = World::new().await;
    world.openai.script([bash("echo hello"), say("One."), say("Two."), say("Three."), say("Four.")]);
    let policy = json!({"sandbox": "read-only", "approvalPolicy": "never"});
    let native = world.codex_client().await.start_thread_with("gpt-chosen", policy).await;
    let first = native.run_turn("begun in Codex").await;
    quit(&native).await;

    let client = world.client().await;
    eventually("the thread to be listed", async || listed(&client, json!({})).await == ["begun in Codex"]).await;
    let thread = client.resume(&native.id).await;
    for setting in ["model", "sandbox", "approvalPolicy"] {
        assert_eq!(thread.opened[setting], native.opened[setting]);
    }
    assert_eq!(thread.history().await[0].item_types(), first.item_types());
    thread.run_turn("continued in tieline").await;
    let request = world.openai.last_request();
    assert_eq!((request.model(), request.count("One."), request.count("<past-")), ("gpt-chosen", 1, 0));
    thread.call("thread/unsubscribe", json!({})).await;

    let native = take_back(&world, &thread.id).await;
    native.start_turn_with("back in Codex", json!({"model": "gpt-other"})).await.completed().await;
    quit(&native).await;
    assert_eq!(answers(&thread.history().await), ["One.", "Two.", "Three."]);
    client.resume_with(&thread.id, json!({"approvalPolicy": "untrusted"})).await.run_turn("and again").await;
    let request = world.openai.last_request();
    assert_eq!((request.model(), request.count("Three."), request.count("<past-")), ("gpt-other", 1, 0));
    assert_eq!(client.resume(&thread.id).await.opened["approvalPolicy"], "untrusted");
    assert_eq!(listed(&client, json!({})).await.len(), 1);
}

#[tokio::test]
async fn a_long_codex_thread_that_was_never_opened_moves_to_another_vendor_whole() {
    let world = World::new().await;
    let local = endpoint(&world, "", "").await;
    world.openai.always("", say("Counted."));
    let native = world.codex_client().await.start_thread(CODEX_MODEL).await;
    for number in 0..55 {
        native.run_turn(&format!("number {number}")).await;
    }
    quit(&native).await;
    local.script([say("Fifty-five.")]);

    let thread = Thread { client: world.client().await, ..native };
    thread.start_turn_with("how many?", json!({"model": endpoints::MODEL})).await.completed().await;

    assert_eq!((local.last_request().count("Counted."), thread.history().await.len()), (55, 56));
}

#[tokio::test]
async fn a_thread_that_another_codex_is_writing_is_read_only_until_it_is_released() {
    let (world, gate) = (World::new().await, Gate::new());
    world.openai.script([say("One."), stream(["Tw", "o."]).held_after(1, &gate), say("Forked."), say("Three.")]);
    let native = world.codex_client().await.start_thread(CODEX_MODEL).await;
    let first = native.run_turn("first").await;
    let running = native.start_turn("second").await;
    running.wait_for_text("Tw").await;

    let thread = world.client().await.resume(&native.id).await;
    assert_eq!(thread.opened["thread"]["canAcceptDirectInput"], false);
    assert!(thread.next("warning").await["message"].as_str().unwrap().contains("read-only"));
    assert_eq!(thread.call("thread/goal/get", json!({})).await, json!({"goal": null}));
    for model in [CODEX_MODEL, "sonnet"] {
        let turn = json!({"model": model, "input": [{"type": "text", "text": "too soon"}]});
        assert!(thread.try_call("turn/start", turn).await.unwrap_err().message.contains("another Codex process"));
    }
    let fork = thread.fork(json!({"lastTurnId": first.id})).await;
    fork.run_turn("in a fork").await;
    assert_eq!(answers(&fork.history().await), ["One.", "Forked."]);

    gate.release();
    running.completed().await;
    quit(&native).await;
    thread.run_turn("third").await;
    let history = thread.history().await;
    assert_eq!((answers(&history), history[1].status), (vec!["One.", "Two.", "Three."], Status::Completed));
    let request = world.openai.last_request();
    assert_eq!(["Two.", "too soon", "<past-"].map(|text| request.count(text)), [1, 0, 0]);
}

#[tokio::test]
async fn a_thread_made_here_resumes_in_plain_codex_as_soon_as_its_client_leaves() {
    let world = World::new().await;
    world.openai.script([say("Noted."), say("Quince.")]);
    let thread = world.client().await.start_thread(CODEX_MODEL).await;
    thread.run_turn("the word is quince").await;
    thread.call("thread/name/set", json!({"name": "Fruit"})).await;
    thread.client.close().await;

    let native = take_back(&world, &thread.id).await;
    assert_eq!(listed(&native.client, json!({})).await, ["Fruit"]);
    quit(&native).await;
    let mut exec = world.codex(["exec", "--skip-git-repo-check", "resume", &thread.id, "what was the word?"]);
    assert_eq!(Ran::of(exec.stdin(Stdio::null())).await.success(), "Quince.\n");
    assert_eq!(world.openai.last_request().count("the word is quince"), 1);
}

#[tokio::test]
async fn what_plain_codex_renames_archives_or_deletes_follows_in_the_list() {
    let world = World::new().await;
    world.openai.always("", say("Fine."));
    let codex = world.codex_client().await;
    let mut threads = Vec::new();
    for prompt in ["to rename", "to archive", "to delete"] {
        threads.push(codex.start_thread(CODEX_MODEL).await);
        threads.last().unwrap().run_turn(prompt).await;
    }
    let client = world.client().await;
    eventually("all to be listed", async || listed(&client, json!({})).await.len() == 3).await;

    threads[0].call("thread/name/set", json!({"name": "Renamed"})).await;
    threads[1].call("thread/archive", json!({})).await;
    threads[2].call("thread/delete", json!({})).await;

    eventually("the list to follow", async || listed(&client, json!({})).await == ["Renamed"]).await;
    assert_eq!(listed(&client, json!({"archived": true})).await, ["to archive"]);
}

#[tokio::test]
async fn pins_and_projects_show_in_the_list_whichever_agent_has_the_thread() {
    let world = World::new().await;
    endpoint(&world, "", "").await.always("", say("Fine."));
    world.openai.always("", say("Fine."));
    let client = world.client().await;
    let section = client.call("threadSection/create", json!({"name": "Mine"})).await["section"]["id"].take();
    let project = json!({"idempotencyKey": "1", "name": "Jam", "roots": [{"path": world.project}]});
    let project = client.call("project/create", project).await["project"]["id"].take();
    let mut threads = Vec::new();
    for (prompt, model) in [("one", CODEX_MODEL), ("two", CODEX_MODEL), ("three", endpoints::MODEL)] {
        let thread = client.start_thread(model).await;
        thread.start_turn(prompt).await.finished().await;
        thread.call("thread/section/move", json!({"sectionId": section})).await;
        thread.call("thread/metadata/update", json!({"projectId": project})).await;
        assert_eq!(thread.next("thread/section/changed").await["sectionId"], section);
        assert_eq!(thread.next("thread/project/updated").await["projectId"], project);
        threads.push(thread);
    }
    threads[1].call("thread/section/move", json!({"sectionId": section, "beforeThreadId": threads[0].id})).await;

    let in_order = json!({"sectionId": section, "sortKey": "section_position", "sortDirection": "asc", "limit": 2});
    assert_eq!(listed(&client, in_order).await, ["two", "one", "three"]);
    assert_eq!(listed(&client, json!({"projectId": project})).await.len(), 3);
    threads[2].try_call("thread/section/move", json!({"sectionId": "none"})).await.unwrap_err();

    client.call("threadSection/delete", json!({"sectionId": section})).await;
    client.call("project/delete", json!({"projectId": project})).await;
    assert_eq!(listed(&client, json!({"sectionId": null, "projectId": null})).await.len(), 3);
}

#[tokio::test]
async fn a_rollout_from_an_older_codex_is_resumed_and_rewound() {
    let (world, id) = (World::new().await, "0199a000-0000-7000-8000-000000000001");
    let time = "2025-10-01T12:00:00.000Z";
    let meta = json!({"id": id, "timestamp": time, "cwd": world.project, "originator": "codex_cli_rs",
        "cli_version": "0.44.0", "source": "cli", "model_provider": "scripted"});
    let mut records = vec![("session_meta", meta)];
    for (prompt, answer) in [("first prompt", "One."), ("second prompt", "Two.")] {
        for (role, part, event, text) in
            [("user", "input_text", "user_message", prompt), ("assistant", "output_text", "agent_message", answer)]
        {
            records.push((
                "response_item",
                json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]}),
            ));
            records.push(("event_msg", json!({"type": event, "message": text})));
        }
    }
    let lines = records
        .iter()
        .map(|(kind, payload)| format!("{}\n", json!({"timestamp": time, "type": kind, "payload": payload})));
    let path = format!("sessions/2025/10/01/rollout-2025-10-01T12-00-00-{id}.jsonl");
    world.write(world.codex_home.join(path), String::from_iter(lines));
    world.openai.always("", say("Again."));
    let counts =
        || ["first prompt", "One.", "second prompt", "Two."].map(|text| world.openai.last_request().count(text));

    let client = world.client().await;
    eventually("the thread to be listed", async || listed(&client, json!({})).await == ["first prompt"]).await;
    let thread = client.resume(id).await;
    thread.run_turn("third").await;
    assert_eq!((counts(), world.openai.last_request().count("<past-")), ([1; 4], 0));

    world.stop_hub().await;
    let thread = world.client().await.resume(id).await;
    let history = thread.history().await;
    assert_eq!(answers(&history), ["One.", "Two.", "Again."]);
    thread.call("thread/revert", json!({"beforeTurnId": history[1].id})).await;
    thread.run_turn("another second").await;
    assert_eq!(counts(), [1, 1, 0, 0]);
}
