//! Workspace sync, with a stand-in that takes `sshai sync`'s arguments and prints its reports.

use testkit::{World, eventually, json, say};

use super::gateway::{Gateway, MODEL};

/// It fails while `broken` exists, and reports each line that is written to `cycles`.
const SSHAI: &str = r#"cd "$TESTKIT_WORLD"; echo "$@" >> started
if [ -e broken ]; then echo "sshai: connection refused" >&2; exit 255; fi
for remote; do :; done; mkdir -p "$remote"; touch cycles; exec tail -n +1 -f cycles >&2"#;
const CLEAN: &str = "  3 local / 3 remote entries, 2 unchanged, hashed 1/0, applied 1 in 0.1s\n";
const CONFLICT: &str = "  3 local / 3 remote entries, 2 unchanged, hashed 1/1, applied 0, 1 conflicts in 0.1s\n";

async fn scene(sync: impl Fn(&Gateway, &World) -> String) -> (Gateway, World) {
    let (gateway, here) = (Gateway::start().await, Gateway::user().stub("sshai", SSHAI).build().await);
    let table = format!("model = \"{MODEL}\"\n{}models = [\"gpt-test\"]\n", gateway.table());
    here.configure(&format!("{table}{}", sync(&gateway, &here)));
    (gateway, here)
}

#[tokio::test]
async fn a_sync_is_waited_for_started_again_and_stopped_with_its_setting() {
    let (gateway, here) = scene(|_, _| String::new()).await;
    let (client, started) = (here.client().await, here.root.join("started"));
    let status = async || client.call("tieline/workspace/sync", json!({"agent": "team", "cwd": here.project})).await;
    client.start_thread(MODEL).await;
    assert!(status().await.is_null() && !started.exists());

    let (off, root) = (here.read(here.tieline_home.join("config.toml")), gateway.world.outside.display());
    here.configure(&format!("{off}sync = {{ target = \"dev\", remote_root = \"{root}\", ignore = [\"dist\"] }}"));
    here.write("inner/.git/HEAD", "");
    here.write("module/.git", "gitdir: ../.git/modules/module");
    let broken = here.write(here.root.join("broken"), "");
    let refusal = client.try_call("thread/start", json!({"model": MODEL})).await.unwrap_err().message;
    assert!(refusal.contains("sshai: connection refused"), "{refusal}");
    std::fs::remove_file(broken).unwrap();
    eventually("another try", async || !here.processes_named("tail").is_empty()).await;

    let first_cycle = async {
        assert_eq!((&status().await["state"], gateway.headers("host").len()), (&json!("starting"), 1));
        here.write(here.root.join("cycles"), CLEAN);
    };
    let (thread, ()) = tokio::join!(biased; client.start_thread(MODEL), first_cycle);
    let [None, Some(id)] = &gateway.headers("x-codex-workspace-id")[..] else { panic!("one link is from before") };
    assert!(id.len() == 23 && id.strip_prefix("ws-").unwrap().chars().all(|c| c.is_ascii_hexdigit()), "{id}");
    let arguments = here.read(&started).lines().last().unwrap().to_owned();
    assert!(arguments.starts_with("sync --batch --conflict=safe --ignore=dist ") && arguments.contains("=.git/hooks "));
    assert!(arguments.contains("=inner/.git/config ") && arguments.contains("=module/.git "), "{arguments}");
    assert!(arguments.ends_with(&format!(" -- dev {} {root}/{id}", here.project.display())), "{arguments}");
    gateway.world.openai.script([say("Done.")]);
    thread.run_turn("go").await;
    assert!(gateway.world.openai.last_request().contains(&format!("<cwd>{root}/{id}</cwd>")));

    // A link that the model wrote names the file on its own side.
    let link = json!({"path": format!("{root}/{id}/late.txt")});
    assert!(
        client.try_call("tieline/file/read", link.clone()).await.unwrap_err().message.contains("has not arrived yet")
    );
    here.write("late.txt", "here now");
    assert_eq!(client.call("tieline/file/read", link).await["text"], "here now");

    here.configure(&off);
    eventually("sshai to end", async || here.processes_named("tail").is_empty() && status().await.is_null()).await;
}

#[tokio::test]
async fn the_web_ui_shows_a_sync_to_a_fixed_path_and_stops_and_starts_it() {
    let (gateway, here) = scene(|gateway, here| {
        format!("sync = {{ target = \"dev\", remote_paths = {{ {:?} = {:?} }} }}", here.project, gateway.world.outside)
    })
    .await;
    here.write(here.root.join("cycles"), CLEAN);
    gateway.world.openai.answer_titles("A synced thread");
    gateway.world.openai.script([say(format!("I made [late.txt]({}/late.txt).", gateway.world.outside.display()))]);
    let browser = here.browse(&here.ui(".").await, "sync", &[]);

    browser.reached("cue: a conflict").await;
    here.write(here.root.join("cycles"), [CLEAN, CONFLICT].concat());
    browser.finished().await;
    assert_eq!(here.read(here.root.join("started")).lines().count(), 2);
    assert!(gateway.headers("x-codex-workspace-id").iter().all(Option::is_none));
}
