//! The web UI in Chromium. `web/browser/speed.js` does the measuring, in the page.

use testkit::{Value, json};

use super::{
    history::with_turns,
    sampling::median,
    server::Server,
    table::{Pair, Row, Target},
};

const FIRST_LOAD_KB: f64 = 250.0;
const LONGEST_TASK_MS: f64 = 50.0;

pub async fn measure() -> Vec<Row> {
    let server = Server::tieline_on_replay().await;
    let client = server.connect().await;
    // A turn is two messages.
    let (long, short) = (with_turns(&client, "sonnet", 2_500).await, with_turns(&client, "sonnet", 25).await);
    long.call("thread/name/set", json!({"name": "Long"})).await;
    short.call("thread/name/set", json!({"name": "Short"})).await;
    server.shut_down(&client).await;

    let ui = server.world.ui(".").await;
    let browser = server.world.browse(&ui, "speed", &[]);
    let figures: Value = serde_json::from_str(&browser.reached("firstLoadBytes").await).unwrap();
    browser.finished().await;
    let times = |name: &str| median(serde_json::from_value(figures[name].clone()).unwrap());
    let figure = |name: &str| figures[name].as_f64().unwrap();

    let open = Pair { ours: times("long"), peer: times("short") };
    let task = Pair { ours: figure("longestTaskMs"), peer: LONGEST_TASK_MS };
    let load = Pair { ours: figure("firstLoadBytes") / 1000.0, peer: FIRST_LOAD_KB };
    vec![
        Row::new("Web UI: open a thread of 5,000 messages", "50 messages", open, "ms", Target::AtMost(1.5)),
        Row::new("Web UI: longest task at 200 deltas/s", "budget", task, "ms", Target::AtMost(1.0)),
        Row::new("Web UI: first load, compressed", "budget", load, "KB", Target::AtMost(1.0)),
    ]
}
