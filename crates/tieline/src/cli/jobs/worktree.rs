use tieline_client::Hub;
use tieline_protocol::methods::WorktreeCloseParams;

use super::{NAME, Named};
use crate::output;

pub async fn close(Named { job, json }: Named, apply: bool, hub: &Hub) -> anyhow::Result<()> {
    let closed = hub.call(NAME, &WorktreeCloseParams { job, apply }).await?;
    if json {
        return Ok(output::json(&closed)?);
    }
    closed.files_modified.iter().try_for_each(output::line)?;
    output::note(match (apply, closed.files_modified.is_empty()) {
        (true, false) => "The changes are applied, and the worktree is removed.",
        (true, true) => "The folder had all the changes already. The worktree is removed.",
        (false, _) => "The worktree and its changes are removed.",
    });
    Ok(())
}
