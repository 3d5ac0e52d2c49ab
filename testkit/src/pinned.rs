//! Where `cargo xtask fetch` leaves the pinned programs and their schema.

use std::path::{Path, PathBuf};

pub const CLAUDE_VERSION: &str = "2.1.358";
pub const CODEX_VERSION: &str = "0.177.4";
pub const ACP_SDK_VERSION: &str = "2.14.0";
pub const CODE_SERVER_VERSION: &str = "4.114.0";
pub const MCP_SDK_VERSION: &str = "1.32.3";

/// A variable that names a folder with other versions of the two programs, as `cargo xtask compat` sets it.
pub const OTHER_TOOLS: &str = "TESTKIT_OTHER_TOOLS";

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("testkit is a folder of the workspace")
}

pub fn folder() -> PathBuf {
    workspace().join("target/tools")
}

pub fn claude() -> PathBuf {
    program("bin/claude")
}

pub fn codex() -> PathBuf {
    program("bin/codex")
}

/// The official TypeScript SDK's folder.
pub fn mcp_sdk() -> PathBuf {
    fetched("node_modules/@modelcontextprotocol/sdk")
}

/// Its conda environment.
pub(crate) fn code_server() -> PathBuf {
    fetched("code-server")
}

/// Where `cargo xtask extension` leaves the VS Code extension.
pub fn vsix() -> PathBuf {
    workspace().join("target/dist/tieline.vsix")
}

pub fn node() -> PathBuf {
    let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    folders.iter().map(|folder| folder.join("node")).find(|node| node.is_file()).expect("Node.js is on PATH")
}

pub(crate) fn schema() -> PathBuf {
    fetched("schema/codex_app_server_protocol.schemas.json")
}

fn program(name: &str) -> PathBuf {
    std::env::var_os(OTHER_TOOLS)
        .map_or_else(|| fetched(name), |tools| Path::new(&tools).join(name).canonicalize().unwrap())
}

fn fetched(name: &str) -> PathBuf {
    let path = folder().join(name);
    path.canonicalize().unwrap_or_else(|_| panic!("{} is missing: run `cargo xtask fetch`", path.display()))
}
