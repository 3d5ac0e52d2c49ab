//! Waiting, always with a deadline.

use std::time::Duration;

use tokio::sync::watch;

/// Generous, because it only ever runs out in a failing test, and a busy machine must not fail a good one.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Fails the test, naming `what`, if `work` outlasts the [`DEADLINE`].
pub async fn within_deadline<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, work).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Polls a condition that no event announces: `eventually("the file", async || path.exists()).await`.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    within_deadline(what, async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

/// Runs `look` now and after each change until it finds something. `None` means that the deadline passed.
pub(crate) async fn watch_for<S, T>(state: &watch::Sender<S>, mut look: impl FnMut(&S) -> Option<T>) -> Option<T> {
    let mut found = None;
    let mut changes = state.subscribe();
    let search = changes.wait_for(|state| {
        found = look(state);
        found.is_some()
    });
    drop(tokio::time::timeout(DEADLINE, search).await);
    found
}

/// The start of a long text, for a failure report.
pub(crate) fn abridged(text: &str) -> String {
    match text.char_indices().nth(600) {
        Some((end, _)) => format!("{}… ({} bytes)", &text[..end], text.len()),
        None => text.to_owned(),
    }
}
