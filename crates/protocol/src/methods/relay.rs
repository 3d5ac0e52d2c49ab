//! Messages between live sessions.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{Empty, ToolCaller, method};

/// Both programs cut a tool's answer, and so a reply, at about this size.
pub const MAX_BODY_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PeerListParams {}
method!("tieline/peer/list": PeerListParams => PeerList);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeerList {
    pub peers: Vec<Peer>,
    /// The messages that wait for a person's consent.
    pub held: Vec<Receipt>,
    /// The hop of a message that the caller sends now.
    #[serde(default)]
    pub hop: u32,
}

/// A live session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Peer {
    pub address: String,
    pub name: Option<String>,
    pub agent: String,
    pub cwd: PathBuf,
    pub busy: bool,
    /// How many messages wait for it, where its queue can be read.
    pub queued: Option<usize>,
    pub transport: Route,
    pub is_caller: bool,
}

/// How a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Inbox,
    CodexQueue,
    ClaudeSocket,
    Tmux,
    /// An answer for someone who reads it in the receipt of their own message.
    Receipt,
}

/// What the sender would like back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Want {
    #[default]
    None,
    Ack,
    Reply,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageSendParams {
    /// An address, a unique part of one, or a name.
    pub to: String,
    pub text: String,
    #[serde(default)]
    pub want: Want,
    /// It goes into the running turn, if there is one.
    #[serde(default)]
    pub steer: bool,
    /// It is typed into the session's tmux pane.
    #[serde(default)]
    pub tmux: bool,
    /// It comes from an agent on another machine, as this hop of a chain.
    pub agents_hop: Option<u32>,
    pub reply_to: Option<String>,
    /// A repeat with the same id sends nothing.
    pub id: Option<String>,
    /// Wait until this time, in Unix milliseconds, for the delivery or for the answer that is wanted.
    pub until_ms: Option<i64>,
}
method!("tieline/message/send": MessageSendParams => Receipt);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageReadParams {
    pub id: String,
    pub until_ms: Option<i64>,
}
method!("tieline/message/read": MessageReadParams => Receipt);

/// A person's word on a message that is held.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageReleaseParams {
    pub id: String,
    pub allow: bool,
}
method!("tieline/message/release": MessageReleaseParams => Receipt);

/// Returns once no job's result is still to be sent to the caller's plain session, or the hub is told to stop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MessageExpectParams {
    pub caller: ToolCaller,
}
method!("tieline/message/expect": MessageExpectParams => Empty);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub to: String,
    pub state: Delivery,
    pub transport: Route,
    pub want: Want,
    /// What it waits for, why it failed, or why nobody can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<HeldMessage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldMessage {
    pub from: String,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    Queued,
    /// The recipient's model was given the text.
    Delivered,
    Answered,
    Failed,
    Unknown,
}

impl Receipt {
    /// Whether its sender has nothing left to wait for.
    pub fn is_settled(&self) -> bool {
        match self.state {
            Delivery::Answered | Delivery::Failed => true,
            Delivery::Delivered => self.want == Want::None,
            Delivery::Queued | Delivery::Unknown => false,
        }
    }
}

macro_rules! shown_as_on_the_wire {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(formatter)
            }
        }
    )*};
}
shown_as_on_the_wire!(Route, Want, Delivery);
