//! A job's clocks. They count only the time in which the hub was awake, and have no clock of their own.

/// The hub looks at the time several times a second. After a longer gap, the machine has slept.
const SLEEP_GAP_MS: u64 = 10_000;
/// What comes this soon after waking may have been sent before, and does not show that the connection still works.
const WAKING_MS: u64 = 30_000;

#[derive(Debug, Default)]
pub struct Watch {
    pub elapsed_ms: u64,
    /// How long it has waited on its model with no event.
    pub quiet_ms: u64,
    last_tick: Option<i64>,
    /// `elapsed_ms` on waking, until the model is heard from again.
    woke_at: Option<u64>,
}

impl Watch {
    /// `now` is the wall clock in milliseconds, the only one that goes on during sleep on every system.
    /// A job that `has_excuse` is waiting for something other than its model.
    pub fn tick(&mut self, now: i64, has_excuse: bool) {
        let gap = self.last_tick.replace(now).map_or(0, |last| u64::try_from(now - last).unwrap_or(0));
        if gap > SLEEP_GAP_MS {
            self.woke_at = Some(self.elapsed_ms);
        } else {
            self.elapsed_ms += gap;
            self.quiet_ms = if has_excuse { 0 } else { self.quiet_ms + gap };
        }
    }

    /// An event `is_progress` if it came from the model, unlike a notice of a retry.
    pub fn hear(&mut self, is_progress: bool) {
        self.quiet_ms = 0;
        self.woke_at.take_if(|woke_at| is_progress && self.elapsed_ms - *woke_at > WAKING_MS);
    }

    /// A new turn has a new connection, which no earlier sleep has broken. Nor was a long wait for it a sleep.
    pub fn begin_turn(&mut self, now: i64) {
        self.tick(now, true);
        (self.quiet_ms, self.woke_at) = (0, None);
    }

    /// Whether sleep explains a stall or a failure. Each sleep explains one.
    pub fn blame_sleep(&mut self) -> bool {
        self.woke_at.take().is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const HOUR: i64 = 3_600_000;

    fn ticked(times: impl IntoIterator<Item = i64>) -> Watch {
        let mut watch = Watch::default();
        times.into_iter().for_each(|now| watch.tick(now, false));
        watch
    }

    #[test]
    fn a_sleep_explains_one_failure_until_the_model_is_heard_again() {
        let mut broken = ticked([0, 250, HOUR, HOUR + 250]);
        broken.hear(true);
        assert_eq!((broken.elapsed_ms, broken.blame_sleep(), broken.blame_sleep()), (500, true, false));

        let awake_for_a_minute = || ticked([0].into_iter().chain((0..60).map(|second| HOUR + second * 1000)));
        for (is_progress, is_blamed) in [(true, false), (false, true)] {
            let mut watch = awake_for_a_minute();
            watch.hear(is_progress);
            assert_eq!(watch.blame_sleep(), is_blamed);
        }
    }

    #[test]
    fn the_wait_for_an_agent_that_ignores_an_interrupt_excuses_no_later_stall() {
        let mut watch = ticked([0, 250, 12_000]);
        watch.begin_turn(24_000);
        watch.tick(24_250, false);
        assert_eq!((watch.quiet_ms, watch.blame_sleep()), (250, false));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn sleep_and_a_clock_that_is_set_back_count_towards_no_limit(steps in prop::collection::vec((0..1000i64, -1..2i64), 0..50)) {
            let (mut watch, mut now) = (ticked([0]), 0);
            for (awake, hours) in &steps {
                for step in [*awake, hours * HOUR] {
                    now += step;
                    watch.tick(now, false);
                }
            }
            let awake = steps.iter().map(|(awake, _)| awake.cast_unsigned()).sum::<u64>();
            prop_assert_eq!((watch.elapsed_ms, watch.quiet_ms), (awake, awake));
        }
    }
}
