//! The terminal and the files in Chromium. `web/browser/panels-speed.js` does the measuring in the page.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use testkit::{Value, World};
use tieline_workspace::Pty;

use super::{
    memory::megabytes,
    sampling::{median, timed},
    table::{Pair, Row, Target},
};

const KEYS: usize = 200;
const LONGEST_TASK_MS: f64 = 200.0;
const GROWTH_MB: f64 = 64.0;

pub async fn measure() -> Vec<Row> {
    let world = World::builder().unchecked().without("claude").without("codex").build().await;
    fs::create_dir(world.project.join("many")).unwrap();
    (0..50_000).for_each(|number| fs::write(world.project.join(format!("many/file-{number:05}.txt")), "").unwrap());
    let line = "export const price = (item) => item.net * 1.2; // with the tax on top\n";
    world.write("large.js", line.repeat((8 << 20) / line.len()));

    let ui = world.ui(".").await;
    let browser = world.browse(&ui, "panels-speed", &[]);
    browser.reached("cue: flood").await;
    let in_use = || megabytes(&world.processes_named("tieline"));
    let (before, mut most) = (in_use(), 0.0_f64);
    let watch_memory = async {
        loop {
            most = most.max(in_use());
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        _ = browser.reached("cue: flooded") => {}
        () = watch_memory => {}
    }
    let figures: Value = serde_json::from_str(&browser.reached("echoMs").await).unwrap();
    browser.finished().await;

    let echo = Pair {
        ours: median(serde_json::from_value(figures["echoMs"].clone()).unwrap()),
        peer: bare_echo(&world).await,
    };
    let task = |work: &str, name: &str| {
        let longest = Pair { ours: figures[name].as_f64().unwrap(), peer: LONGEST_TASK_MS };
        Row::new(format!("Web UI: longest task, {work}"), "budget", longest, "ms", Target::AtMost(1.0))
    };
    let growth = Pair { ours: most - before, peer: GROWTH_MB };
    vec![
        Row::new("Terminal: from a key in the page to its echo", "a bare PTY", echo, "ms", Target::Within(1.0, 5.0)),
        Row::new("Terminal: memory gained over 100 MB of output", "budget", growth, "MB", Target::AtMost(1.0)),
        task("100 MB in the terminal", "floodMs"),
        task("opening a folder of 50,000 files", "folderMs"),
        task("opening a file of 8 MB", "fileMs"),
    ]
}

async fn bare_echo(world: &World) -> f64 {
    let mut cat = Pty::spawn(Path::new("/bin/cat"), &["-"], &BTreeMap::new(), &world.project, (24, 80)).unwrap();
    let mut times = Vec::new();
    for _ in 0..KEYS {
        let echo = async {
            cat.input.write(b"a").await.unwrap();
            cat.output.read(&mut [0; 16]).await
        };
        times.push(timed(echo).await.0);
    }
    median(times)
}
