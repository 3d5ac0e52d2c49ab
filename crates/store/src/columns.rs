//! How values sit in columns.

use rusqlite::{
    ToSql,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};
use tieline_protocol::ItemKind;

/// A value in a column of JSON text.
pub(crate) struct AsJson<T>(pub T);

impl<T: Serialize> ToSql for AsJson<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text = serde_json::to_string(&self.0);
        text.map(Into::into).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for AsJson<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?).map(Self).map_err(FromSqlError::other)
    }
}

pub(crate) fn kind_code(kind: ItemKind) -> i64 {
    match kind {
        ItemKind::Other => 0,
        ItemKind::UserMessage => 1,
        ItemKind::AgentMessage => 2,
        ItemKind::CommandExecution => 3,
        ItemKind::Reasoning => 4,
        ItemKind::ContextCompaction => 5,
    }
}
