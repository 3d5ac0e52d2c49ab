//! What one thread adds up to.

use tieline_protocol::{
    ItemKind, ThreadId, Turn,
    methods::{ItemTotal, ThreadStatistics},
};

use crate::{
    Reader, Result,
    columns::{AsJson, kind_code},
};

impl Reader<'_> {
    pub fn statistics(self, thread: &ThreadId) -> Result<ThreadStatistics> {
        let key = self.key(thread)?;
        let mut statistics = ThreadStatistics::default();
        let [user, agent, command, other] =
            [ItemKind::UserMessage, ItemKind::AgentMessage, ItemKind::CommandExecution, ItemKind::Other].map(kind_code);
        let sql = "SELECT octet_length(item), kind IN (?2, ?3), kind = ?4,
                CASE kind WHEN ?5 THEN item ->> 'type' = 'fileChange' ELSE FALSE END
            FROM items INDEXED BY items_in_order WHERE thread = ?1";
        self.all(sql, [key, user, agent, command, other], |row| {
            let (bytes, is_message, is_command, is_edit) = <(i64, bool, bool, bool)>::try_from(row)?;
            let ThreadStatistics { items, messages, commands, edits, .. } = &mut statistics;
            let totals = [(items, true), (messages, is_message), (commands, is_command), (edits, is_edit)];
            for (total, _) in totals.into_iter().filter(|(_, counts)| *counts) {
                *total = ItemTotal { count: total.count + 1, bytes: total.bytes + bytes as u64 };
            }
            Ok(())
        })?;
        // An agent's own totals start again when the thread changes vendor.
        self.all("SELECT turn FROM turns WHERE thread = ?", [key], |row| {
            statistics.turns += 1;
            statistics.tokens += row.get::<_, AsJson<Turn>>(0)?.0.tieline.tokens;
            Ok(())
        })?;
        Ok(statistics)
    }
}
