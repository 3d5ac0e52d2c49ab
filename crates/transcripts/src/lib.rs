//! History in the forms that other programs and models read.
//!
//! A [`Transcript`] is a file of any format, read as a stream of [`Entry`]; the writers take the same stream.
//! A [`Handoff`] is a thread's past, cut to a budget, for a model whose own session lacks it. [`HandoffBuilder`] makes
//! one, and [`NewSession`] writes one as a session of Claude Code or Codex.

mod claude;
pub mod claude_tools;
mod codex;
mod condense;
mod entry;
mod handoff;
mod jsonl;
mod lines;
mod live;
mod markdown;
mod retell;
pub mod shell;
mod transcript;
mod vendor;

pub use claude::omits_latest_messages;
pub use codex::{Heard, codex_failed_calls, codex_names, codex_summary};
pub use condense::condense;
pub use entry::{Entry, Head, Losses, SessionTip, Sink, session_id, thread_id_for};
pub use handoff::{Handoff, HandoffBuilder, Passage, READ_TOOL, Role, as_data};
pub use jsonl::JsonlWriter;
pub use lines::parse_js_line;
pub use live::{Glance, Trace};
pub use markdown::{MarkdownWriter, fenced};
pub use retell::{Detail, retell};
pub use transcript::{Format, Transcript};
pub use vendor::{NewSession, SessionFile, is_written_by_tieline, session_files, stamp};
