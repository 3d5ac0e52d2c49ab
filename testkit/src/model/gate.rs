use tokio_util::sync::CancellationToken;

use crate::within_deadline;

/// Holds a reply at one point until the test lets it go. See [`hold`](crate::hold) and [`Reply::held`](crate::Reply::held).
#[derive(Clone, Default)]
pub struct Gate {
    reached: CancellationToken,
    released: CancellationToken,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a reply has been sent up to this gate.
    pub async fn reached(&self) {
        within_deadline("a reply to reach its gate", self.reached.cancelled()).await;
    }

    /// Opens the gate for good.
    pub fn release(&self) {
        self.released.cancel();
    }

    pub(super) async fn pass(&self) {
        self.reached.cancel();
        self.released.cancelled().await;
    }
}
