//! tieline's history, in one SQLite file that only the hub opens.
//!
//! [`Store::write`] takes a list of [`Write`]s to the one writer thread, which commits in groups.
//! [`Store::read`] lends a [`Reader`] on another thread. Reads come in pages that are bounded in bytes.

mod attachments;
mod checkpoints;
mod chunks;
mod columns;
mod error;
mod history;
mod inbox;
mod jobs;
mod led;
mod list;
mod messages;
mod open;
mod reader;
mod record;
mod search;
mod sources;
mod statistics;
mod store;
mod timeline;
mod write;

pub use attachments::{Attachment, AttachmentOwner};
pub use error::Error;
pub use history::StoredItem;
pub use inbox::{Fate, InboxEntry, Stage};
pub use led::Led;
pub use messages::{Arrival, MessageRow};
pub use reader::{Reader, Spending, StoredMark};
pub use record::{Record, State};
pub use sources::{Source, Tip};
pub use store::Store;
pub use write::Write;

pub type Result<T> = std::result::Result<T, Error>;
