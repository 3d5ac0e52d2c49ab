//! One thread that moves between Claude, Codex and an endpoint.

use testkit::{CODEX_MODEL, Gate, Request, ScriptedApi, Thread, World, bash, json, mcp_tool, say, stream};

use crate::endpoints::{self, endpoint};

const CLAUDE: &str = "sonnet";
const LOCAL: &str = endpoints::MODEL;

struct Scene {
    world: World,
    local: ScriptedApi,
}

impl Scene {
    async fn new() -> Self {
        // A window of a million tokens would take too long to fill ten times.
        let world = World::builder().env("CLAUDE_CODE_DISABLE_1M_CONTEXT", "1").build().await;
        Self { local: endpoint(&world, "", r#"models = ["qwen"]"#).await, world }
    }

    fn api(&self, model: &str) -> &ScriptedApi {
        match model {
            CLAUDE => &self.world.anthropic,
            LOCAL => &self.local,
            _ => &self.world.openai,
        }
    }

    async fn start(&self, model: &str) -> Thread {
        let policy = json!({"sandbox": "danger-full-access", "approvalPolicy": "never"});
        self.world.client().await.start_thread_with(model, policy).await
    }

    async fn restart(&self, thread: &Thread) -> Thread {
        self.world.stop_hub().await;
        self.world.client().await.resume(&thread.id).await
    }

    /// Runs the turn `fact`, in which the user and the model each say something of that name. Gives its id and request.
    async fn tell(&self, thread: &Thread, model: &str, fact: &str) -> (String, Request) {
        self.api(model).script([say(format!("(heard {fact})"))]);
        let turn = thread.start_turn_with(&format!("(told {fact})"), json!({"model": model})).await.completed().await;
        assert_eq!(turn.turn["tieline"]["model"], model);
        (turn.id, self.api(model).last_request())
    }

    /// Like [`Scene::tell`], and checks that the model got the `earlier` facts once each, in order, and no others.
    async fn tell_after(&self, thread: &Thread, model: &str, earlier: &str, fact: &str) -> String {
        let (turn, request) = self.tell(thread, model, fact).await;
        let pairs = earlier.chars().flat_map(|fact| [format!("told {fact}"), format!("heard {fact}")]);
        assert_eq!(facts_in(&request), Vec::from_iter(pairs.chain([format!("told {fact}")])), "for {model}");
        turn
    }
}

fn facts_in(request: &Request) -> Vec<String> {
    let text = request.conversation();
    let marked = text.split('(').filter(|rest| rest.starts_with("told ") || rest.starts_with("heard "));
    marked.map(|rest| rest.split(')').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn each_vendor_gets_each_earlier_fact_once_across_restarts() {
    let scene = Scene::new().await;
    let mut thread = scene.start(CLAUDE).await;
    let menu = thread.client.list_all("model/list", json!({})).await;
    let listed = |start: &str| menu.iter().any(|model| model["model"].as_str().unwrap().starts_with(start));
    assert!(listed(CLAUDE) && listed("gpt-") && listed(LOCAL), "{menu:?}");

    let facts = "ABCDE";
    for (index, model) in [CLAUDE, CODEX_MODEL, LOCAL, CLAUDE, CODEX_MODEL].into_iter().enumerate() {
        scene.tell_after(&thread, model, &facts[..index], &facts[index..=index]).await;
        thread = scene.restart(&thread).await;
    }

    // Each went back to its own session, so its own turn is no part of a handoff.
    for (model, own, other) in [(CLAUDE, "A", "B"), (CODEX_MODEL, "B", "D")] {
        let request = scene.api(model).last_request();
        let retold = |fact| request.count(&format!("<past-assistant>(heard {fact})"));
        assert_eq!((retold(own), retold(other)), (0, 1), "for {model}");
        assert_eq!(request.count("with the model local/qwen"), 1);
    }
    let agents = Vec::from_iter(thread.history().await.iter().map(|turn| turn.turn["tieline"]["agent"].clone()));
    assert_eq!(agents, ["claude", "codex", "local", "claude", "codex"]);
    assert_eq!(thread.client.list_all("thread/list", json!({})).await.len(), 1);
}

#[tokio::test]
async fn a_rewind_to_before_a_switch_is_forgotten_by_every_vendor() {
    let scene = Scene::new().await;
    let thread = scene.start(CODEX_MODEL).await;
    scene.tell_after(&thread, CODEX_MODEL, "", "A").await;
    scene.tell_after(&thread, CLAUDE, "A", "B").await;
    let switch = scene.tell_after(&thread, CODEX_MODEL, "AB", "C").await;
    scene.tell_after(&thread, LOCAL, "ABC", "D").await;
    scene.tell_after(&thread, CLAUDE, "ABCD", "E").await;

    thread.call("thread/revert", json!({"beforeTurnId": switch})).await;

    scene.tell_after(&thread, CLAUDE, "AB", "F").await;
    let thread = scene.restart(&thread).await;
    scene.tell_after(&thread, CODEX_MODEL, "ABF", "G").await;
    let thread = scene.restart(&thread).await;
    scene.tell_after(&thread, LOCAL, "ABFG", "H").await;
    scene.tell_after(&thread, CODEX_MODEL, "ABFGH", "I").await;
    assert_eq!(thread.client.list_all("thread/list", json!({})).await.len(), 1);
}

#[tokio::test]
async fn a_fork_on_either_side_of_a_switch_goes_its_own_way() {
    let scene = Scene::new().await;
    let thread = scene.start(CLAUDE).await;
    let before = scene.tell_after(&thread, CLAUDE, "", "A").await;
    scene.tell_after(&thread, CODEX_MODEL, "A", "B").await;
    scene.tell_after(&thread, LOCAL, "AB", "C").await;

    let early = thread.fork(json!({"lastTurnId": before, "model": CODEX_MODEL})).await;
    let late = thread.fork(json!({})).await;

    scene.tell_after(&early, CODEX_MODEL, "A", "D").await;
    scene.tell_after(&late, CODEX_MODEL, "ABC", "E").await;
    scene.tell_after(&late, CLAUDE, "ABCE", "F").await;
    scene.tell_after(&thread, CODEX_MODEL, "ABC", "G").await;
}

#[tokio::test]
async fn a_thread_ten_times_the_window_is_cut_to_fit_and_the_rest_can_be_read() {
    // Four bytes make a token.
    const THREAD_BYTES: usize = 10_400_000;
    const TURNS: usize = 80;
    let scene = Scene::new().await;
    let thread = scene.start(LOCAL).await;
    let filler = "lorem ipsum ".repeat(THREAD_BYTES / TURNS / 12 + 1);
    for number in 1..=TURNS {
        scene.local.script([say(format!("(heard {number}) {filler}"))]);
        thread.run_turn(&format!("(told {number})")).await;
    }

    let mut latest = TURNS.to_string();
    for (model, fact, left_out) in [(CODEX_MODEL, "A", Some(2)), (CLAUDE, "B", Some(3)), (LOCAL, "C", None)] {
        let (_, request) = scene.tell(&thread, model, fact).await;
        let usage = thread.client.seen("thread/tokenUsage/updated").pop().unwrap();
        let window_bytes = usage["tokenUsage"]["modelContextWindow"].as_u64().unwrap() as usize * 4;
        assert!(window_bytes * 10 <= THREAD_BYTES && request.conversation().len() < window_bytes / 2, "for {model}");
        let mut facts = facts_in(&request);
        assert_eq!(facts[0], "told 1");
        assert!(facts.ends_with(&[format!("told {latest}"), format!("heard {latest}"), format!("told {fact}")]));
        assert!(!facts.contains(&"heard 40".to_owned()));
        let count = facts.len();
        facts.sort();
        facts.dedup();
        assert_eq!(facts.len(), count, "{model} got a fact twice");
        latest = fact.to_owned();

        if let Some(number) = left_out {
            assert_eq!(request.count("`read` tool"), 1);
            scene
                .api(model)
                .script([mcp_tool("tieline", "read", json!({"turn": number})), say(format!("(heard {fact}2)"))]);
            thread.run_turn(&format!("(told {fact}2)")).await;
            assert!(scene.api(model).last_request().tool_results()[0].contains(&format!("(heard {number})")));
            latest = format!("{fact}3");
            scene.tell(&thread, model, &latest).await;
        }
    }

    let long_request = "every word counts ".repeat(20_000);
    scene.local.script([say("Read.")]);
    thread.run_turn(&long_request).await;
    assert!(scene.local.last_request().contains(&long_request), "the new request is never cut");
}

#[tokio::test]
async fn a_handoff_has_commands_and_their_output_but_no_binary_payload() {
    const PIXEL: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let scene = Scene::new().await;
    scene.world.openai.script([bash("echo $((6 * 7))nd street"), say("Found it.")]);
    let thread = scene.start(CODEX_MODEL).await;
    let image = json!({"type": "image", "url": format!("data:image/png;base64,{PIXEL}")});
    let input = json!({"input": [{"type": "text", "text": "where is this?"}, image]});
    thread.start_turn_with("", input).await.completed().await;

    thread.call("thread/settings/update", json!({"model": LOCAL})).await;
    assert_eq!(thread.next("thread/settings/updated").await["threadSettings"]["modelProvider"], "local");
    scene.local.script([say("I see.")]);
    thread.run_turn("what did it find?").await;

    let request = scene.local.last_request();
    assert_eq!(["6 * 7", "42nd street", "[image]", "base64"].map(|text| request.count(text)), [1, 1, 1, 0]);
}

#[tokio::test]
async fn a_model_picked_during_a_turn_takes_the_next_one() {
    let (scene, gate) = (Scene::new().await, Gate::new());
    scene.world.openai.script([stream(["(heard", " A)"]).held_after(1, &gate)]);
    let thread = scene.start(CODEX_MODEL).await;
    let turn = thread.start_turn("(told A)").await;
    turn.wait_for_text("(heard").await;

    thread.call("thread/settings/update", json!({"model": LOCAL})).await;
    let refusal = thread.try_call("turn/settings/update", json!({"turnId": turn.id, "model": CLAUDE})).await;
    assert!(refusal.unwrap_err().message.contains("next turn"));
    gate.release();

    assert_eq!(turn.completed().await.turn["tieline"]["agent"], "codex");
    scene.local.script([say("(heard B)")]);
    thread.run_turn("(told B)").await;
    scene.tell_after(&thread, CODEX_MODEL, "AB", "C").await;
}

#[tokio::test]
async fn a_thread_whose_codex_session_is_gone_goes_on_and_says_so() {
    let scene = Scene::new().await;
    let thread = scene.start(CODEX_MODEL).await;
    scene.tell_after(&thread, CODEX_MODEL, "", "A").await;
    scene.world.stop_hub().await;
    scene.world.codex_client().await.call("thread/delete", json!({"threadId": thread.id})).await;

    let thread = scene.world.client().await.resume(&thread.id).await;
    scene.tell_after(&thread, CODEX_MODEL, "A", "B").await;

    assert!(thread.next("warning").await["message"].as_str().unwrap().contains("session is gone"));
    scene.tell_after(&scene.restart(&thread).await, CODEX_MODEL, "AB", "C").await;
}

#[tokio::test]
async fn a_thread_whose_claude_session_was_pruned_goes_on_and_says_so() {
    let scene = Scene::new().await;
    let thread = scene.start(CLAUDE).await;
    scene.tell_after(&thread, CLAUDE, "", "A").await;
    scene.tell_after(&thread, LOCAL, "A", "B").await;
    scene.world.stop_hub().await;
    std::fs::remove_dir_all(scene.world.claude_home.join("projects")).unwrap();

    let thread = scene.world.client().await.resume(&thread.id).await;
    scene.tell_after(&thread, CLAUDE, "AB", "C").await;

    assert!(thread.next("warning").await["message"].as_str().unwrap().contains("session is gone"));
}

#[tokio::test]
async fn a_fork_that_codex_names_can_read_its_own_history() {
    let scene = Scene::new().await;
    let thread = scene.start(LOCAL).await;
    scene.tell_after(&thread, LOCAL, "", "A").await;
    let fork = thread.fork(json!({"model": CODEX_MODEL})).await;
    scene.world.openai.script([mcp_tool("tieline", "read", json!({})), say("Read.")]);

    fork.run_turn("read it").await;

    assert!(scene.world.openai.last_request().tool_results()[0].contains("(heard A)"));
}

#[tokio::test]
async fn a_projects_only_instructions_file_goes_to_both_vendors() {
    let scene = Scene::new().await;
    for file in ["CLAUDE.md", "AGENTS.md"] {
        let path = scene.world.write(file, format!("Rules from {file} apply."));
        for model in [CLAUDE, CODEX_MODEL] {
            let (_, request) = scene.tell(&scene.start(model).await, model, "A").await;
            assert!(request.contains(&format!("Rules from {file} apply.")), "{model} lacks {file}");
        }
        std::fs::remove_file(path).unwrap();
    }
}

#[tokio::test]
async fn settings_keep_a_thread_on_its_vendor_and_a_vendor_out_of_a_folder() {
    let world = World::new().await;
    let limits = format!("keep_agent = true\n[folders.{:?}]\nagents = [\"local\"]", world.outside);
    let scene = Scene { local: endpoint(&world, &limits, r#"models = ["qwen"]"#).await, world };
    let thread = scene.start(CODEX_MODEL).await;
    scene.tell_after(&thread, LOCAL, "", "A").await;

    for method in ["thread/settings/update", "thread/fork", "turn/start"] {
        let refusal = thread.try_call(method, json!({"model": CODEX_MODEL, "input": []})).await.unwrap_err();
        assert!(refusal.message.contains("keep_agent"), "{refusal:?}");
    }
    let start =
        async |model| thread.client.try_call("thread/start", json!({"cwd": scene.world.outside, "model": model})).await;
    assert!(start(json!(CODEX_MODEL)).await.unwrap_err().message.contains("keeps `codex` out of"));
    assert_eq!(start(json!(null)).await.unwrap()["model"], LOCAL);
    scene.tell_after(&thread, LOCAL, "A", "B").await;

    // A limit also holds for a thread that was there before it.
    scene.world.configure("[folders.\"work/secret\"]\nagents = [\"claude\"]");
    assert!(scene.world.run(["threads", "list"]).await.failure().contains("is a relative path"));
    scene.world.configure(&format!("[folders.{:?}]\nagents = [\"claude\"]", scene.world.root));
    let refusal = thread.try_call("turn/start", json!({"input": []})).await.unwrap_err();
    assert!(refusal.message.contains("out of"), "{refusal:?}");
    assert_eq!(scene.world.openai.requests().len(), 0);
}

#[tokio::test]
async fn a_change_of_vendor_right_behind_a_prompt_leaves_that_prompt_with_its_own() {
    let scene = Scene::new().await;
    scene.world.openai.script([say("Codex here.")]);
    let thread = scene.world.client().await.start_thread(CODEX_MODEL).await;

    let switch = thread.try_call("thread/settings/update", json!({"model": endpoints::MODEL}));
    let (turn, switched) = tokio::join!(biased; thread.start_turn("go"), switch);

    assert!(switched.err().is_none_or(|refusal| refusal.message.contains("a turn is starting")));
    assert_eq!(turn.completed().await.answer(), "Codex here.");
}
