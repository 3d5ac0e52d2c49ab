//! A long call that rides out the loss of the hub, or of the link to its machine.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use tieline_protocol::{
    Fields,
    methods::{JobProgress, Method},
    now_ms,
};

use crate::{Client, Error, Events, Hub};

/// More hubs than this, each lost as soon as it was reached, are not bad luck.
const MAX_QUICK_LOSSES: usize = 5;
const QUICK: Duration = Duration::from_secs(10);
/// How long a host that was reached is waited for, and the longest pause between two tries.
const OUTAGE: Duration = Duration::from_hours(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// What a login gets even when the caller's time is nearly up.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

impl Hub {
    /// Makes a call that is safe to repeat, and makes it again of the next hub whenever one is lost.
    pub async fn wait<M: Method>(
        &self,
        name: &str,
        params: &M,
        on_progress: impl FnMut(JobProgress),
    ) -> Result<M::Response, Error> {
        self.wait_on(None, name, params, on_progress).await
    }

    /// Like [`Hub::wait`], starting on a connection that may be open already.
    pub async fn wait_on<M: Method>(
        &self,
        mut open: Option<(Client, Events)>,
        name: &str,
        params: &M,
        mut on_progress: impl FnMut(JobProgress),
    ) -> Result<M::Response, Error> {
        let (mut quick_losses, until_ms) = (0, Fields::of(params).get("untilMs"));
        loop {
            let began = Instant::now();
            let answer = async {
                let (client, mut events) = match open.take() {
                    Some(open) => open,
                    None => self.without_news().reconnect(name, until_ms).await?,
                };
                let mut answer = std::pin::pin!(client.call(params));
                loop {
                    tokio::select! {
                        biased;
                        Some(event) = events.next() => if event.method == JobProgress::METHOD {
                            on_progress(serde_json::from_str(event.params.get())?);
                        },
                        answer = &mut answer => return answer,
                    }
                }
            };
            match answer.await {
                Err(Error::Lost) if quick_losses < MAX_QUICK_LOSSES => {
                    quick_losses = if began.elapsed() < QUICK { quick_losses + 1 } else { 0 };
                }
                answer => return answer,
            }
        }
    }

    /// Like [`Hub::connect`], but it waits for a host that was reached before and is down now, at most until `until_ms`.
    pub async fn reconnect(&self, name: &str, until_ms: Option<i64>) -> Result<(Client, Events), Error> {
        let (began, mut is_announced) = (Instant::now(), false);
        loop {
            let may_wait = self.remote.as_ref().is_some_and(|remote| remote.was_reached())
                && began.elapsed() < OUTAGE
                && until_ms.is_none_or(|until_ms| now_ms() < until_ms);
            // Zero asks for an answer at once, which is no limit on logging in.
            let connected = match self.host().zip(until_ms.filter(|until_ms| *until_ms > 0)) {
                Some((host, until_ms)) => {
                    let left = Duration::from_millis(until_ms.saturating_sub(now_ms()).try_into().unwrap_or(0));
                    let connected = tokio::time::timeout(left.max(LEAST_PATIENCE), self.connect(name)).await;
                    connected.map_err(|_| Error::Unreachable(host.to_string(), "no answer in time".to_owned()))?
                }
                None => self.connect(name).await,
            };
            match connected {
                Err(Error::Unreachable(host, cause)) if may_wait => {
                    if !std::mem::replace(&mut is_announced, true) {
                        writeln!(io::stderr(), "The link to {host} is down ({cause}). Its work goes on. Reconnecting…")
                            .ok();
                    }
                    tokio::time::sleep((began.elapsed() / 2).clamp(Duration::from_millis(200), LONGEST_PAUSE)).await;
                }
                connected => return connected,
            }
        }
    }
}
