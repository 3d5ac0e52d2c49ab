//! What each turn did to files, as the workspace recorded it.

use serde::de::DeserializeOwned;
use tieline_protocol::{Item, ThreadId};

use crate::{Reader, Result, columns::AsJson};

impl Reader<'_> {
    /// Those of the turns from a position on, oldest first. A turn's own is followed by those of subagents that outlasted it.
    /// They are kept by the turn's id, so one that a rewind removed has its own again when it comes back.
    pub fn checkpoints<T: DeserializeOwned>(self, thread: &ThreadId, from: i64) -> Result<Vec<T>> {
        let sql =
            "SELECT checkpoint FROM checkpoints CROSS JOIN turns ON turns.thread = ?1 AND turns.id = checkpoints.turn
            WHERE checkpoints.thread = ?1 AND position >= ?2 ORDER BY position, checkpoints.rowid";
        self.all(sql, [self.key(thread)?, from], |row| row.get(0).map(|AsJson(checkpoint)| checkpoint))
    }

    /// The number of the first turn from a position on that has ended with no checkpoint, and has an item that `needs_one`.
    pub fn first_without_checkpoint(
        self,
        thread: &ThreadId,
        from: i64,
        needs_one: impl Fn(&Item) -> bool,
    ) -> Result<Option<usize>> {
        let condition = "thread = ?1 AND turn IN (SELECT position FROM turns WHERE thread = ?1 AND position >= ?2
                AND NOT running AND id NOT IN (SELECT turn FROM checkpoints WHERE thread = ?1))
            ORDER BY turn, position";
        let mut found = None;
        self.each_item(condition, [self.key(thread)?, from], |stored| {
            found = needs_one(&stored.item).then_some(stored.turn_position);
            Ok(found.is_none())
        })?;
        found.map(|position| self.turns_up_to(thread, position)).transpose()
    }
}
