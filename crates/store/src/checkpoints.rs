//! What each turn did to files, as the workspace recorded it.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use tieline_protocol::{ThreadId, TurnId};

use crate::{Reader, Result, columns::AsJson};

impl Reader<'_> {
    /// They are kept by the turn's id, so one that a rewind removed has its own again when it comes back.
    pub fn checkpoints<T: DeserializeOwned>(self, thread: &ThreadId) -> Result<HashMap<TurnId, T>> {
        let rows = self.all("SELECT turn, checkpoint FROM checkpoints WHERE thread = ?", [self.key(thread)?], |row| {
            let (turn, AsJson(checkpoint)) = <(String, _)>::try_from(row)?;
            Ok((turn.into(), checkpoint))
        });
        Ok(rows?.into_iter().collect())
    }
}
