//! All that is stored about a message.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tieline_protocol::{
    Error, ThreadId,
    methods::{Route, Vendor, Want},
    now_ms, to_json,
};
use tieline_store::{MessageRow, Write};

use crate::{Result, hub::Hub};

/// The address of a person, or of a script that no session runs.
pub const USER: &str = "user";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Letter {
    pub id: String,
    pub from: Party,
    pub to: Party,
    pub body: String,
    pub want: Want,
    pub hop: u32,
    pub reply_to: Option<String>,
    /// It goes back to whoever sent `reply_to`, from whoever got that.
    pub is_answer: bool,
    pub timing: Timing,
    pub route: Route,
    pub at_ms: i64,
    /// Where the recipient's history ended before the attempt: a turn's position, or an offset in a file.
    pub since: i64,
    pub stage: Stage,
}

/// One end of a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Party {
    pub id: String,
    pub name: Option<String>,
    pub agent: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Place {
    Hub,
    /// A session in its vendor's own program, and that program's home.
    Plain(Vendor, PathBuf),
    /// Not a session, so it gets only the answers that it reads.
    Outside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Timing {
    Steer,
    AfterTurn,
    /// It stays with us until the turn has ended, so that it can be withdrawn.
    WhenIdle,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// Until a person allows it.
    Held,
    /// With the courier, for this reason.
    Waiting(String),
    /// Stored before the transport hears of it. If it stays so, the attempt was cut short.
    Attempted,
    Accepted,
    Delivered,
    Failed(String),
}

impl Party {
    pub fn outside(id: &str, agent: &str) -> Self {
        Self { id: id.to_owned(), name: None, agent: agent.to_owned(), place: Place::Outside }
    }

    pub fn thread(&self) -> ThreadId {
        self.id.as_str().into()
    }

    pub fn route(&self) -> Route {
        match self.place {
            Place::Hub => Route::Inbox,
            Place::Plain(Vendor::Codex, _) => Route::CodexQueue,
            Place::Plain(Vendor::Claude, _) => Route::ClaudeSocket,
            Place::Outside => Route::Receipt,
        }
    }
}

impl Letter {
    pub fn new(id: String, from: Party, to: Party, body: String) -> Self {
        Self {
            route: to.route(),
            id,
            from,
            to,
            body,
            want: Want::None,
            hop: 0,
            reply_to: None,
            is_answer: false,
            timing: Timing::AfterTurn,
            at_ms: now_ms(),
            since: 0,
            stage: Stage::Attempted,
        }
    }

    pub async fn find(hub: &Hub, id: &str) -> Result<Option<Self>> {
        let id = id.to_owned();
        Ok(hub.store.read(move |reader| reader.message(&id)).await?)
    }

    pub async fn load(hub: &Hub, id: &str) -> Result<Self> {
        let missing =
            || Error::invalid(format_args!("no message has the id {id:?}; use the whole id that `send` gave"));
        Self::find(hub, id).await?.ok_or_else(missing)
    }

    /// Whether it is a job's result.
    pub fn is_result(&self) -> bool {
        self.timing == Timing::WhenIdle
    }

    pub fn is_unsent(&self) -> bool {
        matches!(self.stage, Stage::Held | Stage::Waiting(_))
    }

    /// Its id in a queue of the app-server protocol.
    pub fn client_id(&self) -> String {
        format!("relay/{}", self.id)
    }

    pub async fn advance(&mut self, hub: &Hub, stage: Stage) -> Result<()> {
        self.stage = stage;
        let row = MessageRow {
            id: self.id.clone(),
            answers: self.reply_to.clone().filter(|_| self.is_answer),
            at_ms: self.at_ms,
            is_unsent: self.is_unsent(),
            letter: to_json(self),
        };
        Ok(hub.store.write(&ThreadId::default(), [Write::Message(row)].into()).await?)
    }
}
