//! Every request in the pinned schema, and the table of them in the docs.

use std::collections::BTreeMap;

use testkit::*;

const PAGE: &str = "docs/methods.md";
const TABLE: &str = "| Method |";
const UNLISTED: [&str; 4] = ["getAuthStatus", "getConversationSummary", "gitDiffToRemote", "thread/rollback"];
/// These set the thread to work or end it, which would race with the calls after them.
const LAST: &str = "thread/rollback thread/compact/start thread/shellCommand review/start turn/start thread/archive \
    thread/unarchive thread/delete";
const NO_THREAD: &str = "01900000-0000-7000-8000-000000000000";

/// The real Codex, given only what opening a thread needs. It refuses the rest by name, so nothing signs in or uploads.
fn guarded_codex() -> String {
    let needed =
        "initialize|initialized|account/read|config/read|model/list|thread/(start|list|unsubscribe|settings/update)";
    format!(r#"sed -uE '\%"method":"({needed})"%!s%"method":"%&passed-on/%' | exec {} "$@""#, pinned::codex().display())
}

/// What becomes of each.
async fn call_each(world: &World, model: &str) -> BTreeMap<String, &'static str> {
    let client = world.client().await;
    let mut requests = sample_requests();
    requests
        .extend(UNLISTED.map(|method| (method.to_owned(), json!({"cwd": "", "conversationId": "", "numTurns": 1}))));
    requests.last_mut().unwrap().1["threadId"] = "".into();
    requests.sort_by_key(|(method, _)| LAST.split_whitespace().position(|last| last == method));
    let (thread, mut fates) = (client.start_thread(model).await, BTreeMap::new());
    for (method, mut params) in requests.into_iter().filter(|(method, _)| method != "initialize") {
        if params.get("threadId").is_some() {
            params["threadId"] = NO_THREAD.into();
            let answer = client.try_call(&method, params.clone()).await;
            assert!(
                answer.is_err() || method == "thread/unsubscribe",
                "{method} succeeded for a thread that is not there"
            );
            params["threadId"] = thread.id.as_str().into();
        }
        let has_no_params = params.is_null();
        let fate = match client.try_call(&method, params).await {
            Err(error) if error.message.contains("passed-on/") => "Codex",
            Err(error) if error.code == -32601 => "refused",
            Err(error) if error.code != -32600 || error.message.len() < 10 => panic!("{method} fails: {error:?}"),
            Err(_) if has_no_params => "refused",
            Ok(_) | Err(_) => "served",
        };
        if method == "thread/unsubscribe" {
            client.resume(&thread.id).await;
        }
        fates.insert(method, fate);
    }
    fates
}

#[tokio::test]
async fn every_method_is_answered_as_the_docs_say() {
    let both = World::builder().stub("codex", &guarded_codex()).build().await;
    let alone = World::builder().without("codex").build().await;
    [&both, &alone].into_iter().for_each(|world| world.anthropic.always("", say("Done.")));

    let columns =
        [call_each(&both, CODEX_MODEL).await, call_each(&both, "sonnet").await, call_each(&alone, "sonnet").await];

    let mut table = format!("{TABLE} Codex thread | Claude thread | No Codex installed |\n| --- | --- | --- | --- |\n");
    for method in columns[0].keys() {
        table += &format!("| `{method}` | {} |\n", columns.each_ref().map(|fates| fates[method]).join(" | "));
    }
    let path = pinned::workspace().join(PAGE);
    let page = std::fs::read_to_string(&path).unwrap();
    let (text, written) = page.split_at(page.find(TABLE).unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, format!("{text}{table}")).unwrap();
    }
    let outdated = Vec::from_iter(table.lines().filter(|row| !written.contains(row)));
    assert!(written == table, "{PAGE} lacks {outdated:?}; run this test with UPDATE_DOCS=1");
}
