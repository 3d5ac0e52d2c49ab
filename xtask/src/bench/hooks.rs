//! One call of the hook that runs before each of the user's commands, against the least that a hook in Python costs.

use std::fs::File;

use testkit::{Ran, World, json};
use tokio::process::Command;

use super::{
    sampling::{interleaved, timed},
    table::{Row, Target},
};

const RUNS: usize = 101;

pub async fn measure() -> Vec<Row> {
    let world = World::new().await;
    let event = json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "cargo test"}});
    let event = world.write("event", event.to_string());
    let time = async |mut command: Command| {
        let (time, ran) = timed(Ran::of(command.stdin(File::open(&event).unwrap()))).await;
        assert_eq!(ran.success(), "");
        [time]
    };
    // The one on `PATH` may be a version manager's script, which takes several times as long.
    let python = Ran::of(&mut world.command("python3", ["-c", "import sys; print(sys.executable)"])).await.success();
    let mut rows = Vec::new();
    for work in ["One hook call, no hub running", "One hook call, hub running"] {
        let ours = async || time(world.tieline(["hook", "bright-line"])).await;
        let [figures] =
            interleaved(RUNS, ours, async || time(world.command(python.trim(), ["-c", "pass"])).await).await;
        rows.push(Row::new(work, "python3 -c pass", figures, "ms", Target::AtMost(0.25)));
        world.run(["jobs"]).await.success();
    }
    rows
}
