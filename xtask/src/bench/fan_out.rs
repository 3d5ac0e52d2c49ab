//! What a review in 16 legs asks of Claude, against Claude's own subagents.

use testkit::fan_out::{Way, cost};

use super::table::{Pair, Row, Target};

const LEGS: usize = 16;

pub async fn measure() -> Vec<Row> {
    let (native, mut rows) = (cost(Way::Native, LEGS).await, Vec::new());
    for (way, name) in [(Way::Forwarders, "forwarders"), (Way::Direct, "direct dispatch")] {
        for ((ours, peer), unit) in cost(way, LEGS).await.into_iter().zip(native).zip(["requests", "KB"]) {
            let work = format!("Sent to Claude per leg of a {LEGS}-leg review, by {name}");
            rows.push(Row::new(work, "Claude's subagents", Pair { ours, peer }, unit, Target::AtMost(1.0)));
        }
    }
    rows
}
