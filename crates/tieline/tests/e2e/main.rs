//! Tests that drive the built binary and the real `claude` and `codex`, one module per feature.

mod bad_requests;
mod codex_history;
mod codex_threads;
mod commands;
mod crashes;
mod differential;
mod endpoints;
mod failover;
mod followers;
mod goals;
mod history;
mod hub_lifecycle;
mod inbox;
mod mcp_front;
mod rewind;
mod terminal_ui;
mod threads;
mod tokens;
mod transports;
mod upgrade;
mod usage;
mod vendor_switch;
