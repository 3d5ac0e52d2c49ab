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
        let total = |condition: String| -> Result<ItemTotal> {
            let sql = format!("SELECT count(*), total(octet_length(item)) FROM items WHERE thread = ? AND {condition}");
            let (count, bytes) = self.all(&sql, [key], |row| <(i64, f64)>::try_from(row))?.pop().unwrap_or_default();
            Ok(ItemTotal { count: count as u64, bytes: bytes as u64 })
        };
        let [user, agent, command, other] =
            [ItemKind::UserMessage, ItemKind::AgentMessage, ItemKind::CommandExecution, ItemKind::Other].map(kind_code);
        let mut statistics = ThreadStatistics {
            messages: total(format!("kind IN ({user}, {agent})"))?,
            commands: total(format!("kind = {command}"))?,
            edits: total(format!("kind = {other} AND item ->> 'type' = 'fileChange'"))?,
            items: total("true".to_owned())?,
            ..ThreadStatistics::default()
        };
        // An agent's own totals start again when the thread changes vendor.
        self.all("SELECT turn FROM turns WHERE thread = ?", [key], |row| {
            statistics.turns += 1;
            statistics.tokens += row.get::<_, AsJson<Turn>>(0)?.0.tieline.tokens;
            Ok(())
        })?;
        Ok(statistics)
    }
}
