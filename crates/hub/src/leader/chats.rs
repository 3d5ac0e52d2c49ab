//! How a leader's chats stand.

use serde::Serialize;
use tieline_protocol::{
    Fields, ItemBody, Thread, ThreadId, ThreadStatus, Turn, TurnStatus, head_and_tail, methods::TurnsListParams,
    one_line,
};
use tieline_store::{Led, Record, Write};
use tieline_transcripts::as_data;

use crate::{Result, hub::Hub, thread::field};

/// The chats in one answer share this.
const MESSAGE_BYTES: usize = 16_000;

#[derive(Clone)]
pub struct Chat {
    pub led: Led,
    pub record: Record,
    pub status: Status,
    /// The latest, with its last message.
    turn: Option<Turn>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Working,
    Blocked,
    DoneUnread,
    Idle,
}

impl Status {
    pub fn now(hub: &Hub, thread: &ThreadId) -> Self {
        match hub.threads.status(thread) {
            ThreadStatus::Active { active_flags } if active_flags.is_empty() => Self::Working,
            ThreadStatus::Active { .. } => Self::Blocked,
            _ => Self::Idle,
        }
    }
}

pub fn row(thread: &Thread, status: Status) -> Fields {
    let name = thread.name.clone().unwrap_or_else(|| one_line(&thread.preview, 80));
    field("threadId", &thread.id)
        .with("name", name)
        .with("model", &thread.model)
        .with("cwd", &thread.cwd)
        .with("status", status)
}

impl Chat {
    /// A turn is in the store before its start is answered, so one that has just been asked for counts as working.
    pub async fn all_led_by(hub: &Hub, leader: ThreadId) -> Result<Vec<Self>> {
        let stored = hub.store.read(move |reader| {
            let mut all = Vec::new();
            for led in reader.led_by(&leader)? {
                let latest = TurnsListParams { thread_id: led.thread.clone(), limit: Some(1), ..Default::default() };
                let turn = reader.turns(&latest)?.data.pop();
                all.extend(reader.record(&led.thread)?.map(|record| (led, record, turn)));
            }
            Ok(all)
        });
        let chats = stored.await?.into_iter().map(|(led, record, turn)| {
            let status = match &turn {
                _ if Status::now(hub, &led.thread) == Status::Blocked => Status::Blocked,
                Some(turn) if turn.status == TurnStatus::InProgress => Status::Working,
                Some(turn) if led.read.as_ref() != Some(&turn.id) => Status::DoneUnread,
                _ => Status::Idle,
            };
            Self { led, record, status, turn }
        });
        Ok(chats.collect())
    }

    pub fn row(&self) -> Fields {
        row(&self.record.thread, self.status)
    }

    /// Its row with its latest turn, as one of `count` in an answer.
    pub fn report(&self, count: usize) -> Fields {
        let Some(turn) = &self.turn else { return self.row() };
        let message = turn.items.iter().rev().find_map(|item| match item.body() {
            ItemBody::AgentMessage { text, .. } => {
                Some(as_data("another chat", &head_and_tail(&text, MESSAGE_BYTES / count)))
            }
            _ => None,
        });
        let report = self.row().with("turnStatus", turn.status).with("lastMessage", message);
        report
            .with("error", turn.error.as_ref().map(|error| &error.message))
            .with("backgroundWorkRunning", turn.tieline.quiet)
    }

    pub async fn mark_read(&self, hub: &Hub) -> Result<()> {
        if self.status == Status::DoneUnread {
            let led = Led { read: self.turn.as_ref().map(|turn| turn.id.clone()), ..self.led.clone() };
            hub.store.write(&self.led.thread, [Write::Led(led)].into()).await?;
        }
        Ok(())
    }
}
