//! Parameters and responses of the methods that both the hub and tieline's own fronts use.

mod aids;
mod history;
mod hub;
mod inbox;
mod jobs;
mod project;
mod relay;
mod rewind;
mod search;
mod terminal;
mod tools;
mod transfer;
mod usage;
mod workbench;
mod workspace_sync;

pub use aids::*;
pub use history::*;
pub use hub::*;
pub use inbox::*;
pub use jobs::*;
pub use project::*;
pub use relay::*;
pub use rewind::*;
pub use search::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use terminal::*;
pub use tools::*;
pub use transfer::*;
pub use usage::*;
pub use workbench::*;
pub use workspace_sync::*;

/// Ties a method's parameters to its name and its response.
pub trait Method: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Response: Serialize + DeserializeOwned;
}

macro_rules! method {
    ($name:literal: $params:ty => $response:ty) => {
        impl $crate::methods::Method for $params {
            const NAME: &'static str = $name;
            type Response = $response;
        }
    };
}
use method;

/// The response `{}`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Empty {}
