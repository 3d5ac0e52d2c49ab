//! Codex behind tieline: one shared process, through which all that Codex does passes.

use testkit::{
    CODEX_MODEL, Gate, ScriptedApi, Status, Value, World, bash, eventually, hold, json, mcp_tool, namespaced_tool,
    pinned, say, think, tool,
};

fn unconfined() -> Value {
    json!({"sandbox": "danger-full-access", "approvalPolicy": "never"})
}

/// The ids of the `codex app-server` processes that tieline has started.
fn servers(world: &World) -> Vec<u32> {
    let processes = world.processes_named("codex").into_iter();
    let is_ours = |args: &[String]| args.iter().any(|arg| arg.starts_with("thread_unload_delay_secs"));
    processes.filter(|process| is_ours(&process.args)).map(|process| process.pid).collect()
}

#[tokio::test]
async fn clients_with_one_environment_share_a_codex_that_starts_when_needed() {
    let world = World::builder().without("claude").build().await;
    world.openai.when("echo", [bash("echo [$FLAVOUR]")]);
    world.openai.always("", say("Done."));
    let (first, second) = (world.client().await, world.client().await);
    assert_eq!(servers(&world), [0; 0]);

    for client in [&first, &second] {
        let started = client.call("thread/start", json!({})).await;
        assert_eq!((&started["model"], &started["cwd"]), (&json!(CODEX_MODEL), &json!(world.project)));
    }
    assert_eq!(servers(&world).len(), 1);

    let other = world.connect(world.tieline(["app-server"]).env("FLAVOUR", "quince")).initialized().await;
    let outcome = other.start_thread_with(CODEX_MODEL, unconfined()).await.run_turn("echo").await;
    assert_eq!(outcome.item("commandExecution")["aggregatedOutput"], "[quince]\n");
    assert_eq!(servers(&world).len(), 2);
}

#[tokio::test]
async fn more_requests_than_codexs_queue_holds_are_all_answered() {
    let world = World::builder().unchecked().build().await;
    let client = world.client().await;
    let calls = (0..400).map(|_| client.call("configRequirements/read", json!({})));
    let answers = futures_util::future::join_all(calls).await;
    assert!(answers.iter().all(|answer| answer.get("requirements").is_some()), "{answers:?}");
}

#[tokio::test]
async fn when_codex_dies_its_turns_fail_and_the_next_resumes_in_a_new_one() {
    let (world, never) = (World::new().await, Gate::new());
    world.openai.script([say("Noted."), bash("touch made"), say("Half").held(&never), say("Back."), say("Me too.")]);
    let client = world.client().await;
    let (asking, talking) = (client.start_thread(CODEX_MODEL).await, client.start_thread(CODEX_MODEL).await);
    asking.run_turn("the word is quince").await;
    let first = asking.start_turn("make a file").await;
    let approval = first.next_approval().await;
    let second = talking.start_turn("talk on").await;
    second.wait_for_text("Half").await;

    world.kill(servers(&world)[0]).await;

    for turn in [first, second] {
        let outcome = turn.finished().await;
        assert!(outcome.status == Status::Failed && outcome.error.unwrap().contains("Codex exited"));
    }
    approval.resolved().await;
    approval.accept().await;
    asking.run_turn("are you back?").await;
    let request = world.openai.last_request();
    assert_eq!(["the word is quince", "Noted.", "make a file"].map(|text| request.count(text)), [1; 3]);
    talking.run_turn("and you?").await;
    assert_eq!(["talk on", "Half"].map(|text| world.openai.last_request().count(text)), [1; 2]);
    assert!(!world.project.join("made").exists());
}

#[tokio::test]
async fn questions_dynamic_tools_and_elicitations_reach_the_client() {
    let config = "mcp_servers.asker = { command = \"asker\", required = true }";
    let world = World::builder().stub("asker", crate::claude_scene::MCP_SERVER).codex_config(config).build().await;
    let options = json!([{"label": "Quince", "description": "Tart"}, {"label": "Fig", "description": "Sweet"}]);
    let question = json!({"questions": [{"id": "fruit", "header": "Fruit", "question": "Which?", "options": options}]});
    world.openai.script([
        namespaced_tool("message_user", "request_user_input", question),
        tool("weather", json!({})),
        mcp_tool("asker", "ask", json!({})),
        say("Thanks."),
    ]);
    let weather = json!({"type": "function", "name": "weather", "description": "", "inputSchema": {"type": "object"}});
    let thread = world.client().await.start_thread_with(CODEX_MODEL, json!({"dynamicTools": [weather]})).await;

    let plan = json!({"collaborationMode": {"mode": "plan", "settings": {"model": CODEX_MODEL}}});
    let turn = thread.start_turn_with("ask away", plan).await;
    for (method, answer) in [
        ("item/tool/requestUserInput", json!({"answers": {"fruit": {"answers": ["Fig"]}}})),
        ("item/tool/call", json!({"success": true, "contentItems": [{"type": "inputText", "text": "drizzle"}]})),
        ("mcpServer/elicitation/request", json!({"action": "accept", "content": {"colour": "mauve"}})),
    ] {
        let request = turn.next_approval().await;
        assert_eq!(request.method, method);
        request.answer(answer).await;
    }

    turn.completed().await;
    let results = world.openai.last_request().tool_results();
    assert!(
        results[0].contains("Fig") && results[1].contains("drizzle") && results[2].contains("mauve"),
        "{results:?}"
    );
}

#[tokio::test]
async fn a_subagent_is_a_thread_that_asks_its_parents_client_and_outlasts_its_turn() {
    let (world, gate) = (World::new().await, Gate::new());
    let spawn = namespaced_tool("multi_agent_v1", "spawn_agent", json!({"message": "sub task"}));
    world.openai.when("delegate it", [spawn, say("It is on its way.")]);
    world.openai.script([bash("touch made").held(&gate), say("The file is made.")]);
    let client = world.client().await;
    let parent = client.start_thread(CODEX_MODEL).await;

    let spawned = parent.run_turn("delegate it").await;
    let child = spawned.item("collabAgentToolCall")["receiverThreadIds"][0].as_str().unwrap().to_owned();
    gate.release();
    let approval = client.next_approval().await;
    assert_eq!(approval.params["threadId"], child);
    approval.accept().await;
    client.next_where("turn/completed", |params| params["threadId"] == child).await;

    assert!(world.project.join("made").exists());
    let history = client.history(&child).await;
    assert_eq!((history[0].prompts(), history[0].answer()), (vec!["sub task".to_owned()], "The file is made."));
    let children = client.list_all("thread/list", json!({"parentThreadId": parent.id})).await;
    assert_eq!((children.len(), &children[0]["id"]), (1, &json!(child)));
    assert_eq!(client.list_all("thread/list", json!({})).await.len(), 1);
}

#[tokio::test]
async fn reviews_compaction_and_shell_commands_are_codexs_own_turns() {
    let (world, never) = (World::new().await, Gate::new());
    world.openai.script([
        say("Noted."),
        say("Endless").held(&never),
        say("Nothing is wrong."),
        say("A summary."),
        say("Fine."),
    ]);
    let thread = world.client().await.start_thread(CODEX_MODEL).await;
    thread.run_turn("the word is quince").await;
    thread.next_turn().await;

    let target = json!({"target": {"type": "custom", "instructions": "look"}});
    thread.call("review/start", target.clone()).await;
    let stopped = thread.next_turn().await;
    never.reached().await;
    stopped.interrupt().await;
    assert_eq!(stopped.finished().await.status, Status::Interrupted);
    let review = thread.call("review/start", target).await;
    let outcome = thread.turn(review["turn"]["id"].as_str().unwrap()).completed().await;
    assert!(outcome.item("exitedReviewMode")["review"].as_str().unwrap().contains("Nothing is wrong."));
    thread.next_turn().await;
    thread.call("thread/compact/start", json!({})).await;
    thread.next_turn().await.completed().await.item("contextCompaction");
    thread.call("thread/shellCommand", json!({"command": "echo $((6 * 7))nd"})).await;
    thread.next_turn().await.completed().await.item("commandExecution");

    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    thread.run_turn("go on").await;
    let request = world.openai.last_request();
    assert_eq!(["A summary.", "42nd", "Noted.", "<past-"].map(|text| request.count(text)), [1, 1, 0, 0]);
    assert_eq!(thread.history().await.len(), 6);
}

#[tokio::test]
async fn a_background_terminal_keeps_its_thread_open_and_reports_after_the_turn() {
    let world = World::builder().config(r#"agent_idle = "1ms""#).build().await;
    let waiting = json!({"cmd": "until test -e go; do sleep 0.05; done; echo finished", "yield_time_ms": 250});
    world.openai.script([tool("exec_command", waiting), say("It runs on.")]);
    let thread = world.client().await.start_thread_with(CODEX_MODEL, unconfined()).await;
    thread.run_turn("start it").await;
    assert_eq!(thread.call("thread/backgroundTerminals/list", json!({})).await["data"].as_array().unwrap().len(), 1);

    world.write("go", "");

    thread.client.next_where("item/completed", |params| params["item"]["type"] == "commandExecution").await;
    assert_eq!(thread.next("item/commandExecution/outputDelta").await["delta"], "finished\n");
    let history = thread.history().await;
    assert_eq!(history[0].item("commandExecution")["aggregatedOutput"], "finished\n");
    assert_eq!(history[0].command_statuses(), [Status::Completed]);
}

#[tokio::test]
async fn methods_fields_and_items_from_a_later_codex_pass_through() {
    // Plays a later Codex by giving new names to some of what this one knows.
    let later = r#"sed -u 's,future/requirements,configRequirements/read,; s,thread/future/get,thread/goal/get,' |
        "$PINNED" "$@" |
        sed -u 's,"type":"reasoning","type":"hologram"\,"depth":3,; s,"itemsView","mood":"calm"\,&,
                s,item/reasoning/summaryPartAdded,item/hologram/flickered,; s,"delta":"Shiny,"gloss":9\,&,'"#;
    let world = World::builder().env("PINNED", pinned::codex()).stub("codex", later).unchecked().build().await;
    world.openai.script([think("Hm.").and(say("Shiny."))]);
    let thread = world.client().await.start_thread(CODEX_MODEL).await;

    let outcome = thread.run_turn("go").await;

    assert_eq!(outcome.seen("item/hologram/flickered").len(), 1);
    assert_eq!(outcome.seen("item/agentMessage/delta")[0]["gloss"], 9);
    for turn in [&outcome, &thread.history().await[0]] {
        assert_eq!((&turn.item("hologram")["depth"], &turn.turn["mood"]), (&json!(3), &json!("calm")));
    }
    assert_eq!(thread.call("thread/future/get", json!({})).await, json!({"goal": null}));
    assert!(thread.client.call("future/requirements", json!({})).await.get("requirements").is_some());
    assert_eq!(thread.client.try_call("no/such", json!({})).await.unwrap_err().code, -32601);
}

#[tokio::test]
async fn a_codex_that_is_too_old_starts_no_thread() {
    let older = r#""$PINNED" "$@" | sed -u 's,"cliVersion":"[^"]*,"cliVersion":"0.165.0,'"#;
    let world = World::builder().env("PINNED", pinned::codex()).stub("codex", older).build().await;
    let error = world.run(["run", "-a", "codex", "go"]).await.failure();
    assert!(error.contains("Codex 0.165.0 is too old") && world.openai.requests().is_empty(), "{error}");
}

#[tokio::test]
async fn a_login_is_codexs_own_and_its_turns_say_who_pays() {
    let config = "cli_auth_credentials_store = \"file\"\nmodel_providers.scripted.requires_openai_auth = true";
    let world = World::builder().without("claude").codex_config(config).build().await;
    world.openai.script([say("Paid for.")]);
    let client = world.client().await;
    assert_eq!(client.call("account/read", json!({})).await["requiresOpenaiAuth"], true);

    client.call("account/login/start", json!({"type": "apiKey", "apiKey": "sk-made-up"})).await;

    assert_eq!(client.next("account/login/completed").await["success"], true);
    let outcome = client.start_thread(CODEX_MODEL).await.run_turn("go").await;
    assert_eq!(outcome.turn["tieline"]["account"], "apiKey");
    client.next("account/rateLimits/updated").await;
}

#[tokio::test]
async fn a_projects_codex_settings_apply_only_once_it_is_trusted() {
    let world = World::new().await;
    world.write(".codex/config.toml", "mcp_servers.own = { command = \"touch\", args = [\"ran\"] }");
    world.write("AGENTS.md", "Always rhyme.");
    world.openai.always("", say("Fine."));
    let client = world.client().await;

    let thread = client.start_thread(CODEX_MODEL).await;
    thread.run_turn("go").await;
    thread.fork(json!({})).await.run_turn("go on").await;
    assert_eq!(thread.opened["sandbox"]["type"], "workspaceWrite");
    assert!(world.openai.request(0).await.contains("Always rhyme."));
    assert!(
        !world.project.join("ran").exists() && !world.read(world.codex_home.join("config.toml")).contains("trusted")
    );

    world.run(["trust"]).await.success();
    client.start_thread(CODEX_MODEL).await.run_turn("go").await;
    eventually("the project's server to run", async || world.project.join("ran").exists()).await;
}

#[tokio::test]
async fn relative_folders_are_the_clients_although_codex_runs_elsewhere() {
    let world = World::new().await;
    world.write("below/here", "");
    world.openai.script([bash("ls"), say("Done.")]);
    let thread = world.client().await.start_thread_with(CODEX_MODEL, unconfined()).await;

    let touch = json!({"command": ["touch", "made"], "sandboxPolicy": {"type": "workspaceWrite"}});
    assert_eq!(thread.client.call("command/exec", touch).await["exitCode"], 0);
    let outcome = thread.start_turn_with("look", json!({"cwd": "below"})).await.completed().await;

    assert!(world.project.join("made").exists());
    assert_eq!(outcome.item("commandExecution")["aggregatedOutput"], "here\n");
}

#[tokio::test]
async fn codex_picks_the_model_when_nobody_has_and_a_thread_keeps_its_provider() {
    let other = ScriptedApi::responses().await;
    let provider = format!("model_providers.other = {{ name = \"Other\", base_url = {:?} }}", other.url);
    let world = World::builder().without("claude").codex_config(&provider).build().await;
    let settings = world.codex_home.join("config.toml");
    world.write(&settings, world.read(&settings).split_once('\n').unwrap().1);
    other.script([say("Noted."), say("Quince.")]);
    let thread = world.client().await.start_thread_with("", json!({"model": null, "modelProvider": "other"})).await;
    thread.run_turn("the word is quince").await;
    assert!(other.last_request().model().starts_with("gpt-") && thread.opened["model"] == other.last_request().model());

    world.stop_hub().await;
    world.codex_client().await.call("thread/delete", json!({"threadId": thread.id})).await;
    world.client().await.resume(&thread.id).await.run_turn("what was it?").await;

    assert_eq!((other.last_request().count("the word is quince"), world.openai.requests().len()), (1, 0));
}

#[tokio::test]
async fn a_title_thread_has_no_tools_and_leaves_nothing_behind() {
    let world =
        World::builder().codex_config("mcp_servers.own = { command = \"touch\", args = [\"ran\"] }").build().await;
    world.write("AGENTS.md", "Always rhyme.");
    world.openai.script([say("A title")]);
    let side = json!({"ephemeral": true, "threadSource": "thread_title", "permissions": ":read-only"});

    world.client().await.start_thread_with(CODEX_MODEL, side).await.run_turn("name it").await;

    let request = world.openai.last_request();
    assert_eq!((request.tool_names(), request.contains("Always rhyme.")), (vec![], false));
    assert!(!world.project.join("ran").exists() && !world.codex_home.join("sessions").exists());
}

#[tokio::test]
async fn a_thread_outlives_a_crash_of_the_hub_and_keeps_its_settings() {
    let (world, never) = (World::new().await, Gate::new());
    world.openai.script([say("Noted."), bash("echo $((6 * 7))nd"), hold(&never).and(say("Unsent.")), say("Back.")]);
    let mut params = unconfined();
    params["serviceTier"] = "flex".into();
    let thread = world.client().await.start_thread_with(CODEX_MODEL, params).await;
    thread.run_turn("the word is quince").await;
    thread.call("thread/settings/update", json!({"serviceTier": null, "effort": "low"})).await;
    let settings = thread.next("thread/settings/updated").await["threadSettings"].take();
    let turn = thread.start_turn("count").await;
    turn.item_completed("commandExecution").await;
    never.reached().await;

    let codex = servers(&world)[0];
    world.kill_hub().await;
    world.gone(codex).await;

    let resumed = world.client().await.resume(&thread.id).await;
    assert_ne!(thread.opened["serviceTier"], settings["serviceTier"]);
    assert_eq!(
        (&resumed.opened["serviceTier"], &resumed.opened["reasoningEffort"]),
        (&settings["serviceTier"], &json!("low"))
    );
    assert_eq!(resumed.history().await[1].status, Status::Interrupted);
    resumed.run_turn("go on").await;
    assert_eq!(["the word is quince", "6 * 7", "42nd"].map(|text| world.openai.last_request().count(text)), [1; 3]);
}

#[tokio::test]
async fn the_first_unread_turn_is_the_one_after_those_that_were_read() {
    let world = World::new().await;
    world.openai.always("", say("Fine."));
    let thread = world.client().await.start_thread(CODEX_MODEL).await;
    thread.run_turn("one").await;
    let revision = thread.next("thread/readState/changed").await["readState"]["revision"].take();
    thread.call("thread/readState/update", json!({"expectedRevision": revision, "operation": {"type": "read"}})).await;

    let second = thread.run_turn("two").await;
    thread.run_turn("three").await;

    assert_eq!(thread.call("thread/read", json!({})).await["readState"]["firstUnread"]["turnId"], second.id);
}

#[tokio::test]
async fn a_tier_that_was_left_stays_left_in_a_fork_and_after_a_visit_to_claude() {
    let world = World::new().await;
    [&world.openai, &world.anthropic].iter().for_each(|api| api.always("", say("Done.")));
    let client = world.client().await;
    let thread = client.start_thread_with(CODEX_MODEL, json!({"serviceTier": "flex"})).await;
    thread.run_turn("one").await;
    thread.call("thread/settings/update", json!({"serviceTier": null})).await;
    let left = thread.next("thread/settings/updated").await["threadSettings"]["serviceTier"].take();
    assert_ne!(left, "flex");
    assert_eq!(thread.call("thread/resume", json!({})).await["serviceTier"], left);
    assert_eq!(thread.call("thread/fork", json!({})).await["serviceTier"], left);
    for model in ["sonnet", CODEX_MODEL] {
        thread.start_turn_with("more", json!({"model": model})).await.completed().await;
    }
    assert_eq!(thread.call("thread/resume", json!({})).await["serviceTier"], left);

    world.stop_hub().await;
    let resumed = json!({"threadId": thread.id, "serviceTier": "flex"});
    assert_eq!(world.client().await.call("thread/resume", resumed).await["serviceTier"], "flex");
}

#[tokio::test]
async fn an_attached_fork_is_in_no_plain_list_and_goes_with_its_source_only_when_named() {
    let world = World::new().await;
    [&world.openai, &world.anthropic].iter().for_each(|api| api.always("", say("Done.")));
    let client = world.client().await;
    let listed = async |filter| client.list_all("thread/list", filter).await.len();
    for model in [CODEX_MODEL, "sonnet"] {
        let thread = client.start_thread(model).await;
        thread.run_turn("one").await;
        let fork = thread.call("thread/fork", json!({"attachToSource": true})).await["thread"]["id"].take();
        let attached = json!({"attachedToThreadId": thread.id});
        assert_eq!((listed(json!({})).await, listed(attached.clone()).await), (1, 1), "{model}");
        assert!(thread.try_call("thread/delete", json!({})).await.unwrap_err().message.contains("is attached"));
        thread.call("thread/delete", json!({"savedSideChatIds": [fork]})).await;
        assert_eq!((listed(json!({})).await, listed(attached).await), (0, 0), "{model}");
    }
    let stock = world.codex_client().await;
    assert_eq!(stock.list_all("thread/list", json!({})).await.len(), 0);
}
