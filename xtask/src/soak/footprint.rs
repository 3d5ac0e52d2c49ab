//! Whether the hub's memory and descriptors stay flat under a steady load.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::{Soak, faults::is_hub};

/// A hub needs a few minutes to fill its caches, so a shorter run only reports.
const MIN_SAMPLES: usize = 240;
const MAX_GROWTH: f64 = 1.25;

pub async fn watch(soak: &Soak, from: Instant) {
    sleep_until(from).await;
    let (mut megabytes, mut descriptors) = (Vec::new(), Vec::new());
    while Instant::now() < soak.ends {
        if let Some(hub) = soak.world.processes().into_iter().find(is_hub) {
            megabytes.push(hub.resident_bytes as f64 / 1e6);
            descriptors.push(std::fs::read_dir(format!("/proc/{}/fd", hub.pid)).map_or(0, Iterator::count) as f64);
        }
        sleep(Duration::from_secs(1)).await;
    }
    for (what, samples) in [("megabytes", megabytes), ("descriptors", descriptors)] {
        let quarter = |index: usize| {
            let part = &samples[samples.len() * index / 4..samples.len() * (index + 1) / 4];
            part.iter().sum::<f64>() / part.len() as f64
        };
        let (early, late) = (quarter(1), quarter(3));
        println!("The hub's {what}: {early:.0}, then {late:.0}");
        let is_flat = samples.len() < MIN_SAMPLES || late <= early * MAX_GROWTH;
        soak.ledger.require(is_flat, || format!("the hub's {what} grew from {early:.0} to {late:.0}"));
    }
}
