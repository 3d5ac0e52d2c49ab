//! A thread's life through the protocol: lists, pages, forks, rewinds and upkeep.

use testkit::{Client, Gate, Outcome, Request, Status, Thread, Value, World, bash, json, say};

/// Runs one turn for each name. Its prompt is `ask-NAME` and its answer `said-NAME`.
pub async fn talk(world: &World, thread: &Thread, names: &[&str]) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for name in names {
        world.anthropic.script([say(format!("said-{name}"))]);
        outcomes.push(thread.run_turn(&format!("ask-{name}")).await);
    }
    outcomes
}

pub async fn unconfined(world: &World, model: &str) -> Thread {
    world
        .client()
        .await
        .start_thread_with(model, json!({"sandbox": "danger-full-access", "approvalPolicy": "never"}))
        .await
}

pub fn prompts(history: &[Outcome]) -> Vec<String> {
    history.iter().flat_map(Outcome::prompts).collect()
}

/// How often the model was given the prompt and the answer of each name.
pub fn memory<const N: usize>(request: &Request, names: [&str; N]) -> [(usize, usize); N] {
    names.map(|name| (request.count(&format!("ask-{name}")), request.count(&format!("said-{name}"))))
}

async fn listed(client: &Client, params: Value) -> Vec<String> {
    let threads = client.list_all("thread/list", params).await;
    threads.iter().map(|thread| thread["preview"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_thread_reads_the_same_after_a_restart_and_claude_remembers_it() {
    let world = World::new().await;
    world.anthropic.script([say("Looking.").and(bash("echo found-it")), say("said-one")]);
    let thread = world.client().await.start_thread_with("sonnet", json!({"sandbox": "danger-full-access"})).await;
    let live = thread.run_turn("ask-one").await;
    assert_eq!(live.item_types(), ["userMessage", "agentMessage", "commandExecution", "agentMessage"]);
    assert_eq!(thread.id.as_bytes()[14], b'7', "a UUIDv7");

    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    assert_eq!(thread.opened["thread"]["turns"][0]["items"], json!(live.items));
    assert_eq!(thread.opened["sandbox"]["type"], "dangerFullAccess");

    talk(&world, &thread, &["two"]).await;
    let request = world.anthropic.last_request();
    assert_eq!(memory(&request, ["one"]), [(1, 1)]);
    assert_eq!(request.tool_results(), ["found-it"]);
}

#[tokio::test]
async fn lists_filter_sort_and_page() {
    let world = World::new().await;
    let (client, other) = (world.client().await, world.write("other/file", "").parent().unwrap().to_owned());
    let (first, _unused) = (client.start_thread("sonnet").await, client.start_thread("sonnet").await);
    talk(&world, &first, &["first"]).await;
    let second = client.start_thread_with("sonnet", json!({"cwd": other})).await;
    talk(&world, &second, &["second"]).await;
    talk(&world, &first, &["again"]).await;
    second.call("thread/name/set", json!({"name": "Ünusual 100%"})).await;

    assert_eq!(listed(&client, json!({"limit": 1})).await, ["ask-second", "ask-first"]);
    assert_eq!(listed(&client, json!({"limit": 1, "sortDirection": "asc"})).await, ["ask-first", "ask-second"]);
    assert_eq!(listed(&client, json!({"sortKey": "updated_at"})).await, ["ask-first", "ask-second"]);
    assert_eq!(listed(&client, json!({"cwd": other})).await, ["ask-second"]);
    assert_eq!(listed(&client, json!({"searchTerm": "ünusual 100%"})).await, ["ask-second"]);
    assert!(listed(&client, json!({"searchTerm": "a%d"})).await.is_empty());
    assert!(listed(&client, json!({"modelProviders": ["nobody"]})).await.is_empty());
}

#[tokio::test]
async fn turns_and_items_come_in_pages_from_either_end() {
    let world = World::new().await;
    let thread = world.client().await.start_thread("sonnet").await;
    let live = talk(&world, &thread, &["one", "two", "three"]).await;
    let ids = |all: Vec<Value>, at: &str| Vec::from_iter(all.iter().map(|one| one.pointer(at).unwrap().clone()));

    let newest_first = thread.client.list_all("thread/turns/list", json!({"threadId": thread.id, "limit": 2})).await;
    assert_eq!(ids(newest_first, "/id"), Vec::from_iter(live.iter().rev().map(|turn| json!(turn.id))));
    let items = thread.client.list_all("thread/items/list", json!({"threadId": thread.id, "limit": 4})).await;
    assert_eq!(ids(items, "/item"), Vec::from_iter(live.iter().flat_map(|turn| turn.items.clone())));
    let of_one = json!({"threadId": thread.id, "turnId": live[1].id, "limit": 1, "sortDirection": "desc"});
    assert_eq!(
        ids(thread.client.list_all("thread/items/list", of_one).await, "/item/type"),
        ["agentMessage", "userMessage"]
    );
}

#[tokio::test]
async fn a_fork_remembers_up_to_its_turn_and_leaves_its_source_alone() {
    let world = World::new().await;
    let source = world.client().await.start_thread("sonnet").await;
    let turns = talk(&world, &source, &["one", "two"]).await;

    let fork = source.fork(json!({"lastTurnId": turns[0].id})).await;
    assert_eq!(fork.opened["thread"]["forkedFromId"], source.id);
    assert_eq!(fork.history().await[0].items, turns[0].items);
    talk(&world, &fork, &["branch"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "two"]), [(1, 1), (0, 0)]);

    talk(&world, &source, &["three"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "two", "branch"]), [(1, 1), (1, 1), (0, 0)]);

    source.call("thread/delete", json!({})).await;
    world.stop_hub().await;
    let fork = world.client().await.resume(&fork.id).await;
    talk(&world, &fork, &["later"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "two", "branch"]), [(1, 1), (0, 0), (1, 1)]);
}

#[tokio::test]
async fn claude_forgets_what_is_reverted_or_rolled_back_and_files_stay() {
    let world = World::new().await;
    let thread = world.client().await.start_thread_with("sonnet", json!({"sandbox": "danger-full-access"})).await;
    talk(&world, &thread, &["one"]).await;
    world.anthropic.script([bash("touch made")]);
    let second = talk(&world, &thread, &["two", "three"]).await.remove(0);

    thread.call("thread/revert", json!({"beforeTurnId": second.id})).await;
    talk(&world, &thread, &["four"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "two", "three"]), [(1, 1), (0, 0), (0, 0)]);
    assert_eq!(prompts(&thread.history().await), ["ask-one", "ask-four"]);
    assert!(world.project.join("made").exists());

    thread.client.allow("thread/rollback");
    let emptied = thread.call("thread/rollback", json!({"numTurns": 5})).await;
    assert_eq!(emptied["thread"]["turns"], json!([]));
    world.stop_hub().await;
    talk(&world, &world.client().await.resume(&thread.id).await, &["five"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "four"]), [(0, 0), (0, 0)]);
}

#[tokio::test]
async fn a_running_turn_is_not_reverted_and_is_left_out_of_a_fork() {
    let (world, gate) = (World::new().await, Gate::new());
    let thread = world.client().await.start_thread("sonnet").await;
    let first = talk(&world, &thread, &["one"]).await.remove(0);
    world.anthropic.script([say("said-two").held(&gate)]);
    let running = thread.start_turn("ask-two").await;
    gate.reached().await;

    let refusal = thread.try_call("thread/revert", json!({"beforeTurnId": first.id})).await.unwrap_err();
    assert!(refusal.message.contains("active turn"), "{refusal:?}");
    let fork = thread.fork(json!({})).await;
    talk(&world, &fork, &["branch"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one", "two"]), [(1, 1), (0, 0)]);

    gate.release();
    assert_eq!(running.completed().await.answer(), "said-two");
}

#[tokio::test]
async fn every_client_hears_of_names_archives_and_deletions() {
    let (world, gate) = (World::new().await, Gate::new());
    let (client, onlooker) = (world.client().await, world.client().await);
    let thread = client.start_thread("sonnet").await;
    world.anthropic.script([say("Half").held(&gate)]);
    let running = thread.start_turn("ask-one").await;
    assert_eq!(onlooker.next("thread/started").await["thread"]["preview"], "ask-one");
    thread.call("thread/name/set", json!({"name": " Two\nlines "})).await;
    assert_eq!(onlooker.next("thread/name/updated").await["threadName"], "Two lines");
    running.wait_for_text("Half").await;

    thread.call("thread/archive", json!({})).await;
    assert_eq!(running.finished().await.status, Status::Interrupted);
    onlooker.next("thread/archived").await;
    assert!(listed(&client, json!({})).await.is_empty());
    assert_eq!(listed(&client, json!({"archived": true})).await, ["ask-one"]);
    assert!(thread.try_call("thread/resume", json!({})).await.unwrap_err().message.contains("unarchive it"));

    thread.call("thread/unarchive", json!({})).await;
    assert_eq!(client.resume(&thread.id).await.history().await[0].answer(), "Half");
    assert_eq!(thread.call("thread/unsubscribe", json!({})).await["status"], "unsubscribed");

    thread.call("thread/delete", json!({})).await;
    onlooker.next("thread/deleted").await;
    assert!(thread.try_call("thread/read", json!({})).await.unwrap_err().message.contains("thread not found"));
    assert!(listed(&client, json!({})).await.is_empty());
    assert!(onlooker.seen("item/agentMessage/delta").is_empty());
}

#[tokio::test]
async fn an_ephemeral_thread_leaves_nothing() {
    let world = World::new().await;
    let thread = world.client().await.start_thread_with("sonnet", json!({"ephemeral": true})).await;
    talk(&world, &thread, &["one", "two"]).await;
    assert_eq!(memory(&world.anthropic.last_request(), ["one"]), [(1, 1)]);
    assert!(listed(&thread.client, json!({})).await.is_empty());

    world.kill_hub().await;
    assert!(world.client().await.try_call("thread/read", json!({"threadId": thread.id})).await.is_err());
}

#[tokio::test]
async fn files_are_found_by_part_of_their_name() {
    let world = World::new().await;
    world.write("src/long_name.rs", "");
    world.write("src/other.rs", "");
    let found = world.client().await.call("fuzzyFileSearch", json!({"query": "lgnm", "roots": [world.project]})).await;
    assert_eq!(
        Vec::from_iter(found["files"].as_array().unwrap().iter().map(|file| &file["path"])),
        ["src/long_name.rs"]
    );
}
