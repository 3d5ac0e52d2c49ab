//! Reading and editing TOML files.

use std::{
    fmt::Display,
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use toml_edit::{DocumentMut, Item, Table};

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: String,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }
}

impl From<Error> for tieline_protocol::Error {
    fn from(error: Error) -> Self {
        Self::invalid(error)
    }
}

/// A file that does not exist reads as empty.
fn read_document(path: &Path) -> Result<DocumentMut, Error> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.map_err(|cause| Error::new(path, cause))?,
    };
    // The parser's own report quotes the line, which may hold a secret.
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Error::new(path, format_args!("line {}: {}; correct it", before.matches('\n').count() + 1, error.message()))
    })
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    serde_path_to_error::deserialize(toml_edit::de::Deserializer::from(read_document(path)?)).map_err(|error| {
        let (key, message) = (error.path(), error.inner().message());
        match nearest_key(message) {
            Some(nearest) => {
                Error::new(path, format_args!("unknown key `{key}`; the nearest valid key is `{nearest}`"))
            }
            None => Error::new(path, format_args!("`{key}`: {message}")),
        }
    })
}

/// Picks from serde's "unknown field `a`, expected one of `b`, `c`".
fn nearest_key(message: &str) -> Option<&str> {
    let mut names = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let unknown = names.next()?.to_lowercase();
    names.max_by(|a, b| strsim::jaro_winkler(&unknown, a).total_cmp(&strsim::jaro_winkler(&unknown, b)))
}

/// Changes a file in one step, keeping its comments, its order and a symlink that leads to it.
pub(crate) fn edit(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<(), String>) -> Result<(), Error> {
    let mut document = read_document(path)?;
    let (before, closing) = (document.to_string(), document.trailing().as_str().unwrap_or_default().to_owned());
    change(&mut document).map_err(|cause| Error::new(path, cause))?;
    let text = with_new_tables_last(&before, &closing, document.to_string());
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(Path::new(".")))?;
        file.write_all(text.as_bytes())?;
        file.persist(&target)?;
        Ok(())
    };
    write().map_err(|cause| Error::new(path, cause))
}

/// The editor adds a table above the file's `closing` comments. A setting among those would then, once its `#` is
/// removed, belong to that table.
fn with_new_tables_last(before: &str, closing: &str, after: String) -> String {
    let added = before.strip_suffix(closing).and_then(|items| after.strip_prefix(items)?.strip_suffix(closing));
    match added.map(str::trim_start).filter(|added| added.starts_with('[') && !closing.trim().is_empty()) {
        Some(tables) => format!("{}\n\n{tables}", before.trim_end()),
        None => after,
    }
}

/// Sets the key that `keys` lead to, or removes it when `value` is `Item::None`.
pub(crate) fn set(document: &mut DocumentMut, keys: &[&str], value: Item) -> Result<(), String> {
    let (last, parents) = keys.split_last().ok_or("the key is empty")?;
    let mut table: &mut dyn toml_edit::TableLike = document.as_table_mut();
    for key in parents {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let parent = table.entry(key).or_insert(Item::Table(implicit));
        table = parent.as_table_like_mut().ok_or_else(|| format!("`{key}` is not a table"))?;
    }
    // Assigning, unlike inserting, keeps the comment above the key.
    match table.get_mut(last) {
        Some(item) => *item = value,
        None => drop(table.insert(last, value)),
    }
    Ok(())
}
