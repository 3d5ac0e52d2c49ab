//! Messages to and from the real `claude` and `codex`, in terminals of their own.

use futures_util::future::join_all;
use testkit::{
    CODEX_MODEL, Gate, Ran, ScriptedApi, Terminal, Thread, World, bash, eventually, hold, json, mcp_tool, say,
};

use super::{assert_state, be_agreeable, named, peers, receipt, send, settled, times_given};
use crate::{authority::tool_result, mcp_client::Sdk};

const CLAUDE_READY: &str = "manual mode on";

/// Both programs trust the project, have tieline's tools, and have nothing to ask at their start.
async fn world() -> World {
    let world = World::new().await;
    let variables =
        json!(["TIELINE_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "HTTPS_PROXY", "NO_PROXY", "TESTKIT_WORLD"]);
    let (project, codex_config) = (world.project.to_str().unwrap(), world.codex_home.join("config.toml"));
    // A login shell would drop the world's PATH.
    let additions = format!(
        "allow_login_shell = false\nprojects.{project:?}.trust_level = 'trusted'\nmcp_servers.tieline = {{ command = 'tieline', args = ['mcp'], \
         required = true, default_tools_approval_mode = 'approve', env_vars = {variables} }}\n"
    );
    world.write(&codex_config, world.read(&codex_config) + &additions);
    let claude = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["sk-ant-scripted"]},
        "projects": {project: {"hasTrustDialogAccepted": true}},
    });
    world.write(world.claude_home.join(".claude.json"), claude.to_string());
    world.openai.answer_titles("A title");
    world.anthropic.always("You are naming a coding session", say(r#"{"title": "A title"}"#));
    be_agreeable(&[&world.anthropic, &world.openai]);
    world
}

enum Keyboard {
    Terminal(Terminal),
    Thread(Thread),
}

struct Session {
    id: String,
    api: ScriptedApi,
    keyboard: Keyboard,
}

impl Session {
    async fn claude(world: &World, id: &str, args: &[&str]) -> Self {
        let start = if args.contains(&"--resume") { vec![id] } else { vec!["--session-id", id] };
        let terminal = Terminal::open(&world.claude([&["--permission-mode", "manual"], args, &start[..]].concat()));
        terminal.wait_for_text(CLAUDE_READY).await;
        eventually("its registration", async || peers(world).await.iter().any(|peer| peer["address"] == id)).await;
        Self { id: id.to_owned(), api: world.anthropic.clone(), keyboard: Keyboard::Terminal(terminal) }
    }

    /// It has had a turn, before which Codex queues nothing.
    async fn codex(world: &World, sandbox: &str) -> Self {
        let greeting = format!("hello from {sandbox}");
        let terminal = Terminal::open(&world.codex(["--sandbox", sandbox, &greeting]));
        terminal.wait_until("an answer", |screen| screen.contains("Fine.") && !screen.contains("to interrupt")).await;
        let is_its_turn = |request: &testkit::Request| request.contains(&greeting) && !request.tool_names().is_empty();
        let request = world.openai.requests().into_iter().find(is_its_turn).unwrap();
        let id = request.body["prompt_cache_key"].as_str().unwrap().to_owned();
        Self { id, api: world.openai.clone(), keyboard: Keyboard::Terminal(terminal) }
    }

    async fn thread(world: &World, model: &str, sandbox: &str) -> Self {
        let thread = named(&world.client().await, model, model, sandbox).await;
        let api = if model == CODEX_MODEL { &world.openai } else { &world.anthropic };
        Self { id: thread.id.clone(), api: api.clone(), keyboard: Keyboard::Thread(thread) }
    }

    async fn prompt(&self, text: &str) {
        match &self.keyboard {
            Keyboard::Terminal(terminal) => terminal.submit(text).await,
            Keyboard::Thread(thread) => drop(thread.start_turn(text).await),
        }
    }

    /// Has its model make one call, and returns once it has the result and is idle.
    async fn act(&self, world: &World, marker: &str, call: testkit::Reply) -> testkit::Request {
        let gate = Gate::new();
        self.api.when(marker, [call, hold(&gate).and(say("Done."))]);
        self.prompt(marker).await;
        gate.reached().await;
        let request = self.api.requests().into_iter().rfind(|request| request.contains(marker)).unwrap();
        gate.release();
        self.is_busy(world, false).await;
        request
    }

    async fn is_busy(&self, world: &World, busy: bool) {
        let shows_it =
            async || peers(world).await.iter().any(|peer| peer["address"] == *self.id && peer["busy"] == busy);
        eventually(&format!("{} to have busy = {busy}", self.id), shows_it).await;
    }
}

/// A receipt is `unknown` until the session's file shows the message.
async fn is_queued(world: &World, id: &str) {
    eventually(&format!("{id} to be queued"), async || receipt(world, id).await["state"] == "queued").await;
}

fn uuid(digit: u8) -> String {
    format!("0000000{digit}-0000-4000-8000-000000000000")
}

#[tokio::test]
async fn all_nine_pairs_exchange_a_message_once_whether_idle_or_busy() {
    let (world, ids) = (&world().await, [uuid(1), uuid(2)]);
    let senders: [Session; 3] = tokio::join!(
        Session::thread(world, CODEX_MODEL, "danger-full-access"),
        Session::claude(world, &ids[0], &["--allowedTools=Bash"]),
        Session::codex(world, "danger-full-access"),
    )
    .into();
    let recipients: [Session; 3] = tokio::join!(
        Session::thread(world, "sonnet", "read-only"),
        Session::claude(world, &ids[1], &[]),
        Session::codex(world, "read-only"),
    )
    .into();
    let (senders, recipients) = (&senders, &recipients);
    let transports = ["inbox", "claude-socket", "codex-queue"];
    let pairs = || (0..3).flat_map(|from| (0..3).map(move |to| (from, to)));
    let send_all = async |round: &str, flags: [&str; 3]| {
        let sends = senders.iter().enumerate().map(|(from, sender)| async move {
            let line =
                |to: usize| format!("tieline send {} hi --id {round}-{from}-{to} {}", recipients[to].id, flags[to]);
            let script = format!("tieline peers --json >peers-{from}; {}; {}; {}; rm $0", line(2), line(0), line(1));
            let script = world.write(format!("{round}-{from}.sh"), script);
            sender.act(world, &format!("<{round}-{from}>"), bash(format!("sh {}", script.display()))).await;
            eventually("the script's end", async || !script.exists()).await;
        });
        join_all(sends).await;
    };
    let check_arrival = async |round: &str| {
        for (from, to) in pairs() {
            let (id, recipient) = (format!("{round}-{from}-{to}"), &recipients[to]);
            let receipt = settled(world, &id).await;
            assert_eq!(
                json!([receipt["state"], receipt["transport"]]),
                json!(["delivered", transports[to]]),
                "{receipt}"
            );
            recipient
                .api
                .request_with(&format!("@{} to={} id={id} hop=0 want=none] hi\n", senders[from].id, recipient.id))
                .await;
        }
    };

    send_all("idle", ["--wait", "--wait", ""]).await;
    check_arrival("idle").await;
    for (from, sender) in senders.iter().enumerate() {
        let listed: Vec<testkit::Value> = serde_json::from_str(&world.read(format!("peers-{from}"))).unwrap();
        let callers =
            Vec::from_iter(listed.iter().filter(|peer| peer["isCaller"] == true).map(|peer| &peer["address"]));
        assert_eq!(json!([listed.len(), callers]), json!([6, [sender.id]]));
        assert!(listed.iter().all(|peer| peer["cwd"] == json!(world.project)), "{listed:?}");
    }

    let gate = Gate::new();
    for (to, recipient) in recipients.iter().enumerate() {
        recipient.is_busy(world, false).await;
        recipient.api.when(&format!("<work-{to}>"), [hold(&gate).and(say("Worked."))]);
        recipient.prompt(&format!("<work-{to}>")).await;
        recipient.api.request_with(&format!("<work-{to}>")).await;
        recipient.is_busy(world, true).await;
    }
    send_all("busy", [""; 3]).await;
    for (from, to) in pairs() {
        let id = format!("busy-{from}-{to}");
        is_queued(world, &id).await;
        assert_eq!(times_given(&recipients[to].api, &id), 0);
    }
    let listed = peers(world).await;
    let depth = |to: usize| &listed.iter().find(|peer| peer["address"] == *recipients[to].id).unwrap()["queued"];
    assert_eq!(json!([depth(0), depth(1), depth(2)]), json!([3, null, 3]));
    assert!(world.run(["send", &recipients[2].id, "hi", "--steer"]).await.failure().contains("cannot steer"));
    world.kill_hub().await;
    gate.release();
    check_arrival("busy").await;
    for (round, (from, to)) in ["idle", "busy"].into_iter().flat_map(|round| pairs().map(move |pair| (round, pair))) {
        assert_eq!(times_given(&recipients[to].api, &format!("{round}-{from}-{to}")), 1);
    }
}

#[tokio::test]
async fn no_receipt_is_false_for_a_session_that_has_stopped_or_holds_or_refuses_messages() {
    let (world, id) = (&world().await, &uuid(1));
    let (claude, codex) = tokio::join!(Session::claude(world, id, &[]), Session::codex(world, "read-only"));
    assert_state(&send(world, "Claude", "live", &["--wait"]).await, "delivered", "");
    let gate = Gate::new();
    claude.api.when("<work>", [hold(&gate).and(bash("echo"))]);
    claude.prompt("<work>").await;
    gate.reached().await;
    send(world, id, "steered", &["--steer"]).await;
    is_queued(world, "steered").await;
    gate.release();
    assert_state(&settled(world, "steered").await, "delivered", "");
    assert_eq!(claude.api.request_with("<steered>").await.count("Fine."), 1, "it came before the turn's end");

    for session in [&claude, &codex] {
        session.is_busy(world, false).await;
        let Keyboard::Terminal(terminal) = &session.keyboard else { unreachable!() };
        world.kill(terminal.pid().await).await;
    }
    assert!(peers(world).await.is_empty());
    assert_state(&send(world, id, "for-claude", &[]).await, "queued", "has stopped");
    assert_state(&send(world, &codex.id, "for-codex", &[]).await, "queued", "resumed");
    // It was read-only, and may be resumed with more.
    let mut model = Sdk::start(world, false, &[]).await;
    let held = model.text("send", json!({"to": codex.id, "text": "edit"}), false).await;
    assert!(held.contains("held until the user has read it"), "{held}");
    assert!(world.run(["send", &uuid(9), "hi"]).await.failure().contains("no session matches"));
    world.kill_hub().await;
    assert_eq!([times_given(&claude.api, "for-claude"), times_given(&codex.api, "for-codex")], [0, 0]);

    let _codex = Terminal::open(&world.codex(["resume", &codex.id]));
    let (holding, refusing) = (&uuid(2), &uuid(3));
    let _claudes = tokio::join!(
        Session::claude(world, id, &["--resume"]),
        Session::claude(world, holding, &["--settings", r#"{"crossSessionInbound": "hold"}"#]),
        Session::claude(world, refusing, &["--settings", r#"{"crossSessionInbound": "refuse"}"#]),
    );
    send(world, holding, "held", &["--wait=1ms"]).await;
    assert_state(&send(world, refusing, "refused", &["--wait=1ms"]).await, "unknown", "may have refused");
    for (api, id) in [(&claude.api, "for-claude"), (&codex.api, "for-codex")] {
        assert_state(&settled(world, id).await, "delivered", "");
        assert_eq!(times_given(api, id), 1);
    }
    is_queued(world, "held").await;
    assert_state(&receipt(world, "held").await, "queued", "its user's approval");
    assert_eq!(world.run(["receipt", "refused"]).await.status.code(), Some(3));
    assert_eq!(["held", "refused"].map(|id| times_given(&claude.api, id)), [0, 0]);
}

#[tokio::test]
async fn a_plain_session_uses_the_tools_within_its_sandbox_and_gets_its_jobs_result_once_across_a_crash() {
    let (world, id) = (&world().await, &uuid(1));
    let servers = json!({"mcpServers": {"tieline": {"command": "tieline", "args": ["mcp"]}}});
    let args = [&*format!("--mcp-config={servers}"), "--allowedTools=mcp__tieline"];
    let (claude, codex) = tokio::join!(Session::claude(world, id, &args), Session::codex(world, "read-only"));
    let writer = Session::thread(world, CODEX_MODEL, "workspace-write").await;
    let to_writer = |id| mcp_tool("tieline", "send", json!({"to": writer.id, "text": "edit", "id": id}));
    claude.act(world, "<send-c>", to_writer("from-claude")).await;
    codex.act(world, "<send-x>", to_writer("from-codex")).await;
    assert_state(&settled(world, "from-claude").await, "delivered", "");
    let held = receipt(world, "from-codex").await;
    assert!(held["held"]["from"].as_str().unwrap().ends_with(&format!("codex@{}", codex.id)), "{held}");

    // Each starts a job, and is busy when that ends and when the hub dies.
    let (gate, sessions) = (Gate::new(), [(&claude, "c"), (&codex, "x")]);
    for (session, name) in sessions {
        let run = |prompt: String, background| {
            mcp_tool("tieline", "run", json!({"agent": "codex", "prompt": prompt, "background": background}))
        };
        let calls = [
            run(format!("<task-{name}1>"), false),
            run(format!("<task-{name}2>"), true),
            hold(&gate).and(say("Started.")),
        ];
        session.api.when(&format!("<delegate-{name}>"), calls);
        (1..=2)
            .for_each(|job| world.openai.when(&format!("<task-{name}{job}>"), [say(format!("<result-{name}{job}>"))]));
        session.prompt(&format!("<delegate-{name}>")).await;
    }
    eventually("the jobs to end", async || {
        let jobs = world.run(["jobs", "--json"]).await.json();
        jobs.as_array().unwrap().iter().filter(|job| job["status"] == "completed").count() == 4
    })
    .await;
    world.kill_hub().await;
    gate.release();

    for (session, name) in sessions {
        let told = session.api.request_with(&format!(" to={} id=", session.id)).await;
        assert!(tool_result(&told, 2)["next"].to_string().contains("will come as a message"));
        assert_eq!([1, 2].map(|job| told.count(&format!("<result-{name}{job}>"))), [1, 1]);
        session.is_busy(world, false).await;
    }
    assert!(peers(world).await.iter().all(|peer| peer["queued"].as_u64().unwrap_or(0) == 0));

    // A result leads to `reply`, and costs its session no hop.
    let job = world.run(["jobs", "--json"]).await.json()[0]["threadId"].take();
    assert!(world.run(["send", job.as_str().unwrap(), "more"]).await.failure().contains("`tieline reply "));
    assert!(claude.api.last_request().contains("To follow the job up"));
    let gate = Gate::new();
    world.openai.when("<task-c3>", [hold(&gate).and(say("<result-c3>"))]);
    let run = mcp_tool("tieline", "run", json!({"agent": "codex", "prompt": "<task-c3>", "background": true}));
    claude.act(world, "<once-more>", run).await;
    claude.api.when("<result-c3>", [to_writer("after-result")]);
    gate.release();
    world.openai.request_with(" id=after-result hop=0 ").await;
}

#[tokio::test]
async fn a_sessions_detached_job_outlasts_a_crash_with_no_further_command() {
    let (world, never) = (&world().await, Gate::new());
    let session = Session::codex(world, "danger-full-access").await;
    world.openai.when("<task>", [hold(&never).and(say("Late.")), say("<result>")]);
    let script = world.write("go.sh", "id=$(tieline -c model_verbosity=low run -a codex -d '<task>' </dev/null)");
    session.act(world, "<go>", bash(format!("sh {}", script.display()))).await;
    never.reached().await;
    world.kill_hub().await;
    assert!(world.openai.request_with("<result>").await.contains("<go>"));
    let is_behind = |process: &testkit::Process| process.args.last().is_some_and(|word| word == "expect");
    eventually("what stayed behind to end", async || !world.processes().iter().any(is_behind)).await;
}

#[tokio::test]
async fn a_detached_commands_result_comes_to_its_session_unless_that_has_fetched_it() {
    let (world, id) = (&world().await, &uuid(1));
    let sessions: [Session; 3] = tokio::join!(
        Session::codex(world, "danger-full-access"),
        Session::claude(world, id, &["--allowedTools=Bash"]),
        Session::thread(world, CODEX_MODEL, "danger-full-access"),
    )
    .into();
    let story = async |(index, session): (usize, &Session)| {
        let (gate, name) = (Gate::new(), |kind: &str, job: u8| format!("<{kind}-{index}{job}>"));
        world.openai.when(&name("task", 1), [say(name("result", 1))]);
        world.openai.when(&name("task", 2), [hold(&gate).and(say(name("result", 2)))]);
        let [first, second] = [1, 2].map(|job| format!("tieline run -a codex -d '{}' </dev/null", name("task", job)));
        let ended = "until tieline status $job --json | grep -q completed; do sleep 0.1; done";
        let script = world.write(
            format!("{index}.sh"),
            format!("job=$({first}); {ended}; tieline result $job >/dev/null; {second}; rm $0"),
        );
        let finish = Gate::new();
        session
            .api
            .when(&name("go", 0), [bash(format!("sh {}", script.display())), hold(&finish).and(say("Started."))]);
        session.prompt(&name("go", 0)).await;
        eventually("the script's end", async || !script.exists()).await;
        finish.release();
        session.is_busy(world, false).await;
        gate.release();
        let told = session.api.request_with(&name("result", 2)).await;
        assert_eq!([told.count(&name("go", 0)), told.count(&name("result", 1))], [1, 0]);
    };
    join_all(sessions.iter().enumerate().map(story)).await;
}

#[tokio::test]
async fn tmux_types_only_when_asked_and_never_onto_half_typed_input_or_a_dialog() {
    let world = &world().await;
    let socket = world.root.join("tmux");
    let tmux = async |args: &[&str]| {
        Ran::of(world.command("tmux", ["-S", socket.to_str().unwrap()]).args(args)).await.success()
    };
    let shows = async |pane: &str, text: &str| {
        eventually(text, async || tmux(&["capture-pane", "-p", "-t", pane]).await.contains(text)).await;
    };
    let typed = async |to: &str, id: &str| {
        let mut send = world.tieline(["send", to, "it's $HOME; done;", "--via", "tmux", "--json", "--id", id]);
        super::printed(Ran::of(send.env("TMUX", format!("{},0,0", socket.display()))).await)
    };
    tmux(&["new", "-d", "-s", "claude", "-x", "150", "-y", "50", "bash", "--norc"]).await;
    tmux(&["send-keys", "-t", "claude", "claude --permission-mode manual", "Enter"]).await;
    tmux(&["new", "-d", "-s", "codex", "-x", "150", "-y", "50", "codex", "--sandbox", "read-only"]).await;
    eventually("both sessions", async || peers(world).await.len() == 2).await;

    let panes = [("claude", &world.anthropic, CLAUDE_READY), ("codex", &world.openai, CODEX_MODEL)];
    for (pane, api, ready) in panes {
        shows(pane, ready).await;
        let peer = peers(world).await.into_iter().find(|peer| peer["agent"] == pane).unwrap();
        let address = peer["address"].as_str().unwrap();
        if pane == "codex" {
            assert_state(&send(world, address, "too-early", &[]).await, "failed", "before its first prompt");
        }
        assert!(world.run(["send", address, "two\nlines", "--via", "tmux"]).await.failure().contains("one line"));
        tmux(&["send-keys", "-t", pane, "-l", "/model"]).await;
        shows(pane, if pane == "codex" { "choose what model" } else { "Switch model" }).await;
        tmux(&["send-keys", "-t", pane, "Enter"]).await;
        shows(pane, "Select ").await;
        assert_state(&typed(address, pane).await, "queued", "dialog");
        tmux(&["send-keys", "-t", pane, "Escape"]).await;
        assert_state(&settled(world, pane).await, "delivered", "");
        api.request_with(&format!(" id={pane} hop=0 want=none] it's $HOME; done; (From tieline")).await;

        let second = format!("{pane}-2");
        eventually("the turn's end", async || peers(world).await.iter().all(|peer| peer["busy"] == false)).await;
        tmux(&["send-keys", "-t", pane, "-l", "half-a-thought"]).await;
        shows(pane, "half-a-thought").await;
        assert_state(&typed(address, &second).await, "queued", "someone has typed");
        tmux(&["send-keys", "-t", pane, "C-u"]).await;
        assert_state(&settled(world, &second).await, "delivered", "");
        assert_eq!((times_given(api, &second), api.last_request().count("half-a-thought")), (1, 0));
    }

    let claude = peers(world).await.into_iter().find(|peer| peer["agent"] == "claude").unwrap();
    tmux(&["send-keys", "-t", "claude", "C-z"]).await;
    shows("claude", "Stopped").await;
    assert_state(&typed(claude["address"].as_str().unwrap(), "suspended").await, "failed", "not in the foreground");
}
