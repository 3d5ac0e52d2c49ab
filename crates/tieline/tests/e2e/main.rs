//! Tests that drive the built binary and the real `claude` and `codex`, one module per feature.

mod commands;
mod hub_lifecycle;
mod mcp_front;
mod terminal_ui;
mod tokens;
mod transports;
mod upgrade;
