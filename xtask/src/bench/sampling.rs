use std::{array, time::Instant};

use super::table::Pair;

/// The median of each figure that a run gives. The two sides take turns, so that a noisy moment hits both, and each
/// has one run first that does not count.
pub async fn interleaved<const N: usize>(
    runs: usize,
    mut ours: impl AsyncFnMut() -> [f64; N],
    mut peer: impl AsyncFnMut() -> [f64; N],
) -> [Pair; N] {
    let mut samples = Vec::new();
    for _ in 0..=runs {
        samples.push((ours().await, peer().await));
    }
    array::from_fn(|figure| Pair {
        ours: median(samples[1..].iter().map(|(ours, _)| ours[figure]).collect()),
        peer: median(samples[1..].iter().map(|(_, peer)| peer[figure]).collect()),
    })
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}

/// How many milliseconds `work` takes, and what it gives.
pub async fn timed<T>(work: impl Future<Output = T>) -> (f64, T) {
    let start = Instant::now();
    let output = work.await;
    (start.elapsed().as_secs_f64() * 1000.0, output)
}
