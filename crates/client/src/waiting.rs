//! A long call that rides out the loss of the hub.

use std::time::{Duration, Instant};

use tieline_protocol::methods::{JobProgress, Method};

use crate::{Error, Hub};

/// More hubs than this, each lost as soon as it was reached, are not bad luck.
const MAX_QUICK_LOSSES: usize = 5;
const QUICK: Duration = Duration::from_secs(10);

impl Hub {
    /// Makes a call that is safe to repeat, and makes it again of the next hub whenever one is lost.
    pub async fn wait<M: Method>(
        &self,
        name: &str,
        params: &M,
        mut on_progress: impl FnMut(JobProgress),
    ) -> Result<M::Response, Error> {
        let mut quick_losses = 0;
        loop {
            let began = Instant::now();
            let answer = async {
                let (client, mut events) = self.connect(name).await?;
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
}
