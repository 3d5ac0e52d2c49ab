//! The agents that tieline runs, each in a folder of its own behind the [`Agent`] trait.
//!
//! The hub opens a [`Session`] per live thread, sends it [`Command`]s and gets [`Event`]s. It never asks which
//! agent it has: an agent states its [`Capabilities`]. Translation inside an agent is pure; a thin task does the I/O.

mod agent;
mod bridges;
mod child;
mod claude;
mod codex;
mod http;
mod responses;
mod session;
mod shell;
mod versions;

pub use agent::{Agent, Capabilities, Context, Limits};
pub use bridges::Bridge;
pub use child::{Child, LineReader, LineWriter, Pipes, TextReader, keep, succeed_keepers};
pub use claude::Claude;
pub use codex::{Broadcast, Codex};
pub use responses::{Responses, transcription::transcribe};
pub use session::{
    AskId, CallId, Command, Description, Event, Extras, Mark, McpServer, Open, Port, Prompt, Ready, Session, StartTurn,
    Task,
};
pub use shell::ShellCommand;
pub use versions::check_version;

/// For the fuzz targets.
#[doc(hidden)]
pub mod stages {
    pub use crate::{claude::play_stream as claude, responses::stage::play as responses};
}
