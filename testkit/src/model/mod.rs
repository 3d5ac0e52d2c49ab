//! Scripted model APIs on loopback. One script vocabulary is rendered to either vendor's wire.

mod anthropic;
mod api;
mod forwarder;
mod gate;
mod reply;
mod request;
mod responses;
mod sse;

pub use api::ScriptedApi;
pub use forwarder::{FORWARDER, forward, runner_call, runner_output};
pub use gate::Gate;
pub use reply::{
    Reply, apply_patch, bash, computed, deltas, edit, hold, http_error, mcp_tool, namespaced_tool, read, say, stream,
    think, tool, write,
};
pub use request::Request;
