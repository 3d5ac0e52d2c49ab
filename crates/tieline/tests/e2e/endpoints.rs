//! The user's own Responses endpoints: as a plain chat, and with Codex's tools.

use testkit::{
    CODEX_MODEL, Gate, ScriptedApi, Status, Value, World, bash, computed, http_error, json, say, stream, think,
};

pub const MODEL: &str = "local/qwen";

/// Starts an API and makes it the endpoint `local`. `top` and `keys` go above and into its table.
pub async fn endpoint(world: &World, top: &str, keys: &str) -> ScriptedApi {
    let api = ScriptedApi::responses().await;
    world.configure(&format!("{top}\n[endpoints.local]\nbase_url = \"{}\"\n{keys}\n", api.url));
    api
}

fn ids(models: &[Value]) -> Vec<&str> {
    models.iter().map(|model| model["model"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_plain_chat_needs_neither_program_and_carries_its_own_history() {
    let world = World::builder().without("claude").without("codex").env("LOCAL_TOKEN", "sesame").build().await;
    let api = endpoint(&world, "", r#"token_env = "LOCAL_TOKEN""#).await;
    api.list_models(["qwen", "org/llama"]);
    api.script([think("Easy.").and(stream(["It is ", "quince."])), say("Still quince.")]);
    let client = world.client().await;
    assert_eq!(ids(&client.list_all("model/list", json!({})).await), [MODEL, "local/org/llama"]);
    let thread = client.call("thread/start", json!({})).await;
    assert_eq!(thread["model"], MODEL, "with no other agent, the endpoint's first model is the default");
    let thread = client.start_thread(MODEL).await;

    let first = thread.run_turn("name a fruit").await;
    assert_eq!(first.item_types(), ["userMessage", "reasoning", "agentMessage"]);
    assert_eq!((first.answer(), &*first.streamed()), ("It is quince.", "It is quince."));
    api.script([say("Quince again.")]);
    thread.run_turn("the same model").await;
    assert_eq!(api.last_request().count("<past-"), 0);
    thread.start_turn_with("and again", json!({"model": "local/org/llama"})).await.completed().await;

    let request = api.last_request();
    assert_eq!((request.model(), request.header("authorization")), ("org/llama", Some("Bearer sesame")));
    assert_eq!((&request.body["stream"], &request.body["store"]), (&json!(true), &json!(false)));
    assert_eq!(request.tool_names(), [""; 0]);
    let roles = Vec::from_iter(request.messages().iter().map(|message| &message["role"]));
    assert_eq!(roles, ["user", "assistant", "user", "assistant", "user"]);
    assert_eq!(["name a fruit", "It is quince.", "and again", "Easy."].map(|text| request.count(text)), [1, 1, 1, 0]);
}

#[tokio::test]
async fn a_stream_that_ends_badly_fails_its_turn_and_doubles_no_text() {
    let world = World::builder().env("LOCAL_TOKEN", "sesame").build().await;
    let api = endpoint(&world, "", r#"token_env = "LOCAL_TOKEN""#).await;
    let thread = world.client().await.start_thread(MODEL).await;

    let cut_short = json!({"type": "response.completed", "response": {"status": "incomplete"}});
    let endings = [
        (say("Cut of").cut(), "Cut of", "closed its stream"),
        (say("Fai").failed("server_error", "out of memory"), "Fai", "out of memory"),
        (say("Too lo").incomplete(), "Too lo", "max_output_tokens"),
        (http_error(401, "sesame is wrong"), "", "[token] is wrong; check its token"),
        (http_error(501, "").body("<h1>Not\nhere</h1>"), "", "<h1>Not here</h1>"),
        (http_error(429, "").body(json!({"error": {"code": "insufficient_quota", "message": "pay"}})), "", "pay"),
        (http_error(500, "").body(json!({"error": {"type": "exceed_context_size_error"}})), "", "its context_window"),
        (think("Only thought."), "", "gave an empty answer"),
        (http_error(200, "").body("<html>Sign in</html>"), "", "check its base_url"),
        (http_error(200, "").body("data: {\"error\": \"no slot\"}\n\n"), "", "no slot"),
        (http_error(200, "").body(format!("data: {cut_short}\n\n")), "", "stopped early"),
    ];
    for (count, (reply, text, cause)) in (1..).zip(endings) {
        api.script([reply]);
        let outcome = thread.start_turn("go").await.finished().await;
        assert_eq!((outcome.status, outcome.answer(), &*outcome.streamed()), (Status::Failed, text, text));
        assert!(outcome.error.as_ref().unwrap().contains(cause), "{:?}", outcome.error);
        assert_eq!(api.requests().len(), count);
    }
    let unstreamed = json!({"output": [{"type": "message", "content": [{"type": "output_text", "text": "Whole."}]}]});
    api.script([http_error(200, "").body(unstreamed)]);
    assert_eq!(thread.run_turn("once more").await.answer(), "Whole.");
    assert_eq!(api.last_request().count("Cut of"), 1);
}

#[tokio::test]
async fn a_short_retry_after_is_waited_for_and_a_long_one_gives_the_reset_time() {
    let world = World::new().await;
    let api = endpoint(&world, "", "").await;
    let busy = |retry_after| http_error(429, "slow down").header("retry-after", retry_after);
    api.script([busy("1"), http_error(503, "loading the model"), say("Now."), busy("Fri, 01 Jan 2100 00:00:00 GMT")]);
    let thread = world.client().await.start_thread(MODEL).await;

    assert_eq!(thread.run_turn("go").await.answer(), "Now.");
    assert!((api.request(1).await.at - api.request(0).await.at).as_secs() >= 1);
    assert!(thread.next("warning").await["message"].as_str().unwrap().contains("slow down"));

    let error = thread.start_turn("again").await.finished().await.error.unwrap();
    assert!(error.contains("try again at 2100-01-01 00:00:00 UTC"), "{error}");
}

#[tokio::test]
async fn a_plain_chat_is_steered_and_interrupted() {
    let world = World::new().await;
    let api = endpoint(&world, "", "").await;
    let (steered, never) = (Gate::new(), Gate::new());
    api.script([stream(["Half", " way."]).held_after(1, &steered), say("Turned."), say("Endless").held(&never)]);
    api.script([say("Back.")]);
    let thread = world.client().await.start_thread(MODEL).await;

    let turn = thread.start_turn("go").await;
    turn.wait_for_text("Half").await;
    turn.steer("turn left").await;
    steered.release();
    let outcome = turn.completed().await;
    assert_eq!((outcome.prompts(), outcome.answer()), (vec!["go".to_owned(), "turn left".to_owned()], "Turned."));

    let turn = thread.start_turn("for ever").await;
    turn.wait_for_text("Endless").await;
    turn.interrupt().await;
    assert_eq!(turn.finished().await.status, Status::Interrupted);
    thread.run_turn("come back").await;
    let request = api.last_request();
    assert_eq!(["Half way.", "turn left", "Turned.", "for ever", "Endless"].map(|text| request.count(text)), [1; 5]);
}

#[tokio::test]
async fn each_client_reaches_an_endpoint_through_its_own_proxy_unless_that_is_on_loopback() {
    let world = World::builder().env_remove("NO_PROXY").build().await;
    let (api, proxy) = (ScriptedApi::responses().await, ScriptedApi::responses().await);
    let named = api.url.replace("127.0.0.1", "models.localhost");
    world.configure(&format!("endpoints.local.base_url = {:?}\nendpoints.named.base_url = {named:?}", api.url));
    api.always("", say("Direct."));
    proxy.always("", computed(|request| say(format!("For {}.", request.header("host").unwrap()))));
    let answer = async |model: &str, variable: &str| {
        let client = world.connect(world.tieline(["app-server"]).env(variable, proxy.url.trim_end_matches("/v1")));
        client.initialized().await.start_thread(model).await.run_turn("go").await.answer().to_owned()
    };

    assert_eq!(answer(MODEL, "HTTP_PROXY").await, "Direct.");
    for variable in ["HTTP_PROXY", "all_proxy"] {
        assert_eq!(answer("named/qwen", variable).await, format!("For {}.", named.split('/').nth(2).unwrap()));
    }
}

#[tokio::test]
async fn an_edited_endpoint_takes_the_next_turn_of_an_open_thread() {
    let world = World::new().await;
    endpoint(&world, "", "").await;
    let thread = world.client().await.start_thread(MODEL).await;
    for (answer, keys) in [("First.", ""), ("Moved.", ""), ("With tools.", "tools = true"), ("Plain.", "")] {
        let api = endpoint(&world, "", keys).await;
        api.script([say(answer)]);
        assert_eq!(thread.run_turn("go").await.answer(), answer);
        assert_eq!(api.last_request().tool_names().is_empty(), keys.is_empty());
    }
}

#[tokio::test]
async fn a_message_that_is_larger_than_a_clients_backlog_does_not_cut_it_off() {
    let world = World::builder().unchecked().build().await;
    endpoint(&world, "", r#"token_env = "UNSET""#).await;
    let thread = world.client().await.start_thread(MODEL).await;

    let outcome = thread.start_turn(&"x".repeat(33 << 20)).await.finished().await;

    assert_eq!(outcome.prompts()[0].len(), 33 << 20);
}

#[tokio::test]
async fn the_users_own_command_says_how_much_of_its_output_is_left_out() {
    let world = World::new().await;
    endpoint(&world, "", "").await;
    let thread = world.client().await.start_thread(MODEL).await;

    thread.call("thread/shellCommand", json!({"command": "head -c 5000000 /dev/zero | tr '\\0' x"})).await;

    let ended = thread.next("item/completed").await;
    let output = ended["item"]["aggregatedOutput"].as_str().unwrap();
    assert!(output.contains(&format!(" {} bytes left out", 5_000_000 - output.matches('x').count())));
}

#[tokio::test]
async fn with_tools_codex_runs_the_endpoint_as_its_provider() {
    let world = World::builder().env("LOCAL_TOKEN", "sesame").build().await;
    let api = endpoint(&world, "", "models = [\"qwen\"]\ntools = true\ntoken_env = \"LOCAL_TOKEN\"").await;
    api.script([bash("touch made"), say("It is made."), say("Still here.")]);
    world.openai.script([say("Codex here.")]);
    let thread = world.client().await.start_thread(MODEL).await;
    assert_eq!((&thread.opened["model"], &thread.opened["modelProvider"]), (&json!(MODEL), &json!("local")));

    let turn = thread.start_turn("make a file").await;
    turn.next_approval().await.accept().await;
    assert_eq!(turn.completed().await.answer(), "It is made.");
    assert!(world.project.join("made").exists());
    thread.start_turn_with("who is this", json!({"model": CODEX_MODEL})).await.completed().await;
    assert_eq!(world.openai.last_request().count("It is made."), 1);

    world.stop_hub().await;
    let thread = world.client().await.resume(&thread.id).await;
    thread.start_turn_with("and now", json!({"model": MODEL})).await.completed().await;
    let request = api.last_request();
    assert_eq!((request.model(), request.header("authorization")), ("qwen", Some("Bearer sesame")));
    assert_eq!(["make a file", "It is made.", "Codex here."].map(|text| request.count(text)), [1; 3]);
    assert!(!world.read(world.codex_home.join("config.toml")).contains("local"));
}

#[tokio::test]
async fn an_endpoint_that_cannot_be_used_says_why_and_leaves_the_menu_working() {
    let world = World::builder().without("claude").build().await;
    endpoint(&world, "", r#"token_env = "LOCAL_TOKEN""#).await;
    let client = world.client().await;

    let models = client.list_all("model/list", json!({})).await;
    assert!(!models.is_empty() && !ids(&models).contains(&MODEL));
    let names_variable = |params: &Value| params["summary"].as_str().unwrap().contains("LOCAL_TOKEN");
    client.next_where("configWarning", names_variable).await;
    let error = client.start_thread(MODEL).await.start_turn("go").await.finished().await.error.unwrap();
    assert!(error.contains("LOCAL_TOKEN, which is not set"), "{error}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_saved_token_is_kept_in_the_keyring_and_only_sent_to_its_own_url() {
    let keyring = r#"f=$TESTKIT_WORLD/keyring; case $1 in store) cat >"$f";; lookup) cat "$f";; clear) rm "$f";; esac"#;
    let world = World::builder().stub("secret-tool", keyring).build().await;
    let (api, other, client) = (ScriptedApi::responses().await, ScriptedApi::responses().await, world.client().await);
    let token_sent_after_saving = async |api: &ScriptedApi, tools: bool, token: Option<&str>| {
        api.script([say("Hello.")]);
        let endpoint = json!({"name": "local", "baseUrl": api.url, "models": ["qwen"], "tools": tools, "token": token});
        client.call("tieline/endpoint/save", endpoint).await;
        client.start_thread(MODEL).await.run_turn("hello").await;
        api.last_request().header("authorization").map(str::to_owned)
    };

    assert_eq!(token_sent_after_saving(&api, false, Some("sesame")).await.unwrap(), "Bearer sesame");
    assert_eq!(token_sent_after_saving(&api, true, None).await.unwrap(), "Bearer sesame");
    assert_eq!(world.read(world.root.join("keyring")), "sesame");
    assert!(!world.read(world.tieline_home.join("tokens.toml")).contains("sesame"));

    assert_eq!(token_sent_after_saving(&other, false, None).await, None);
    assert!(!world.root.join("keyring").exists());
}

#[tokio::test]
async fn a_server_that_takes_only_a_string_gets_the_chat_as_one_and_no_image() {
    let world = World::new().await;
    let api = endpoint(&world, "", "string_input = true").await;
    api.script([say("Quince."), say("Pear.")]);
    let thread = world.client().await.start_thread(MODEL).await;
    thread.run_turn("a fruit").await;
    thread.run_turn("another").await;
    let inputs = Vec::from_iter(api.requests().iter().map(|request| request.body["input"].clone()));
    assert_eq!(inputs, ["a fruit", "User:\na fruit\n\nAssistant:\nQuince.\n\nUser:\nanother"]);

    let image = json!({"input": [{"type": "image", "url": "data:image/png;base64,AA=="}]});
    let refused = thread.start_turn_with("", image).await.finished().await;
    assert!(refused.error.as_ref().is_some_and(|error| error.contains("string_input")), "{refused:?}");
    assert_eq!(api.requests().len(), 2);
}
