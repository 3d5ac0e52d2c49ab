//! Where tieline keeps its files, what the user has set, and the environment that agents run in.
//!
//! [`Home`] has the paths, [`Config`] is `config.toml`, and [`Environment`] is one client's variables.

mod app;
mod client_settings;
mod elsewhere;
mod environment;
mod file;
mod home;
mod keyring;
mod programs;
mod saving;
mod settings;
mod stamp;
pub mod templates;
mod trust;

pub use app::{App, AppTools, LINK_DEPTH, LINK_HEADER, leads_to_tieline};
pub use client_settings::{ClientSettings, Edit};
pub use elsewhere::{Bridge, BridgeKind, Conflict, Gateway, Host, WorkspaceSync};
pub use environment::{Environment, Program};
pub use file::Error;
pub use home::Home;
pub use keyring::{KeyringEntry, SavedToken};
pub use programs::{McpEntry, codex_provider};
pub use settings::{Config, Endpoint, Folder, Observations, Profile, Voice};
pub use stamp::Stamp;
pub use trust::{is_trusted, set_trusted};
