//! The test rig: scripted model APIs, a temporary [`World`] for the real programs, and clients that drive them.
//!
//! ```ignore
//! let world = World::new().await;
//! world.anthropic.script([bash("touch made"), say("Understood.")]);
//! let thread = world.client().await.start_thread("sonnet").await;
//!
//! let turn = thread.start_turn("make a file").await;
//! turn.next_approval().await.decline().await;
//!
//! assert_eq!(turn.finished().await.command_statuses(), [Status::Declined]);
//! assert!(!world.project.join("made").exists());
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Set the scene, run commands, find and end processes | [`World`], [`WorldBuilder`] |
//! | Say what the model answers | [`ScriptedApi::script`] with [`say`], [`bash`], [`edit`] and the other [`Reply`]s |
//! | Stop a reply half way | [`Gate`] |
//! | See what the model was asked | [`ScriptedApi::request`], [`Request`] |
//! | Speak the app-server protocol | [`Client`], then [`Thread`], [`Turn`], [`Approval`], [`Outcome`] |
//! | Drive a terminal UI, a listener or `claude` itself | [`Terminal`], [`Background`], [`Claude`] |
//! | Drive the web UI, or VS Code | [`Ui`], then [`Browser`] |
//! | Reach a world as another machine | [`Sshd`] |
//! | Wait for something that sends no event | [`eventually`] |
//!
//! Every message that a [`Client`] receives is checked against the pinned Codex's schema, and a violation fails the
//! test. Every wait fails after [`DEADLINE`] with what was seen. `cargo xtask fetch` installs the [`pinned`] programs.

mod background;
mod browser;
mod claude;
mod client;
pub mod fan_out;
mod model;
pub mod pinned;
mod schema;
mod sshd;
mod terminal;
mod vscode;
mod wait;
mod world;

pub use background::Background;
pub use browser::{Browser, Ui, chromium};
pub use claude::Claude;
pub use client::{Approval, Client, Outcome, RpcError, Status, Thread, Turn};
pub use model::{
    FORWARDER, Gate, Reply, Request, ScriptedApi, apply_patch, bash, computed, deltas, edit, forward, hold, http_error,
    mcp_tool, namespaced_tool, read, runner_call, runner_output, say, stream, think, tool, write,
};
pub use schema::sample_requests;
pub use serde_json::{Value, json};
pub use sshd::{SSHD, Sshd};
pub use terminal::{Key, Terminal};
pub use wait::{DEADLINE, eventually, within_deadline};
pub use world::{CODEX_MODEL, HubStatus, Process, Ran, World, WorldBuilder};
