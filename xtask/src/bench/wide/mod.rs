//! All that reads the store, in a large home and in a small one. A row is missed when it grows faster than its job.

mod bundle;
mod home;
mod work;

use std::time::Duration;

use home::Home;
use testkit::json;

use super::{
    memory::peak_megabytes,
    sampling::{interleaved, median, timed},
    table::{Pair, Row, Target},
};

const LARGE: usize = 10_000;
const SMALL: usize = 100;
const PEER: &str = "100 threads";
const FLAT: Target = Target::Within(1.5, 3.0);

pub async fn measure() -> Vec<Row> {
    let threads = std::env::var("WIDE_THREADS").map_or(LARGE, |threads| threads.parse().expect("a number of threads"));
    let (small, large) = (Home::filled(SMALL).await, Home::filled(threads).await);
    let linear = Target::Within(1.5 * (threads / SMALL) as f64, 50.0);
    let time = |work: &str, figures, target| Row::new(work, PEER, figures, "ms", target);
    let mut rows = vec![
        time("Import all the threads", Pair { ours: large.import_ms, peer: small.import_ms }, linear),
        time("Index them", Pair { ours: large.index_ms, peer: small.index_ms }, linear),
    ];
    let compare = async |steps: &str, runs, target| {
        let [figures] = interleaved(runs, async || [large.time(steps).await], async || [small.time(steps).await]).await;
        time(&label(steps), figures, target)
    };
    // Before a row has changed which thread is the latest.
    let first_screen = Pair { ours: first_screen(&large).await, peer: first_screen(&small).await };
    rows.push(time("Web UI: the first screen", first_screen, Target::Within(1.5, 20.0)));
    for steps in work::FLAT.trim().lines() {
        rows.push(compare(steps, 11, FLAT).await);
    }
    for steps in work::LINEAR.trim().lines() {
        rows.push(compare(steps, 1, linear).await);
    }
    for steps in work::WRITING.trim().lines() {
        let (ours, peer) = (beside_another_writer(&large, steps).await, beside_another_writer(&small, steps).await);
        let [whole, wait] = [0, 1].map(|figure| Pair { ours: ours[figure], peer: peer[figure] });
        rows.push(time(&label(steps), whole, linear));
        rows.push(time("The longest wait of another thread meanwhile", wait, Target::Within(1.5, 200.0)));
    }
    let peak = async |home: &Home| peak_megabytes(home.server.world.hub_pid().await);
    let memory = Pair { ours: peak(&large).await, peer: peak(&small).await };
    rows.push(Row::new("The hub's peak memory over all this", PEER, memory, "MB", Target::Within(1.0, 150.0)));
    rows.push(compare(work::RESTART, 5, Target::Within(1.5, 10.0)).await);
    rows
}

fn label(steps: &str) -> String {
    format!("`{}`", steps.replace("\"threadId\":", "").replace(['"', '$'], ""))
}

async fn first_screen(home: &Home) -> f64 {
    let world = &home.server.world;
    let ui = world.ui(".").await;
    let browser = world.browse(&ui, "first-screen", &[]);
    let times = serde_json::from_str(&browser.reached("[").await).unwrap();
    browser.finished().await;
    median(times)
}

/// How long the steps take, and the longest that the renaming of another thread takes meanwhile.
async fn beside_another_writer(home: &Home, steps: &str) -> [f64; 2] {
    let mut longest = 0.0_f64;
    let rename = async {
        for count in 0.. {
            longest =
                longest.max(timed(home.live.call("thread/name/set", json!({"name": format!("Live {count}")}))).await.0);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let whole = tokio::select! {
        whole = home.time(steps) => whole,
        () = rename => unreachable!("it has no end"),
    };
    [whole, longest]
}
