//! What each turn did to files, as the workspace recorded it.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use tieline_protocol::{ThreadId, TurnId};

use crate::{Reader, Result, columns::AsJson};

impl Reader<'_> {
    /// Each turn's, oldest first: its own, and then those of subagents that outlasted it.
    /// They are kept by the turn's id, so one that a rewind removed has its own again when it comes back.
    pub fn checkpoints<T: DeserializeOwned>(self, thread: &ThreadId) -> Result<HashMap<TurnId, Vec<T>>> {
        let rows = self.all(
            "SELECT turn, checkpoint FROM checkpoints WHERE thread = ? ORDER BY rowid",
            [self.key(thread)?],
            |row| {
                let (turn, AsJson(checkpoint)) = <(String, _)>::try_from(row)?;
                Ok((turn.into(), checkpoint))
            },
        );
        let mut all = HashMap::<_, Vec<T>>::new();
        rows?.into_iter().for_each(|(turn, checkpoint)| all.entry(turn).or_default().push(checkpoint));
        Ok(all)
    }
}
