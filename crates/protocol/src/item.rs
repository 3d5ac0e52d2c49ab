use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, value::RawValue};

use crate::{Fields, ItemId, Json, Stream, head_and_tail, to_json};

/// The most output that a command item carries.
pub const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// One step of a turn, kept as the JSON that its agent gave.
#[derive(Clone, Debug)]
pub struct Item {
    pub id: ItemId,
    pub kind: ItemKind,
    json: Json,
}

/// The item types that are told apart without reading the whole item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemKind {
    UserMessage,
    AgentMessage,
    Reasoning,
    CommandExecution,
    ContextCompaction,
    #[serde(other)]
    Other,
}

impl Item {
    pub fn new(id: ItemId, body: &ItemBody) -> Self {
        #[derive(Serialize)]
        struct Identified<'a> {
            id: &'a ItemId,
            #[serde(flatten)]
            body: &'a ItemBody,
        }
        let kind = match body {
            ItemBody::UserMessage { .. } => ItemKind::UserMessage,
            ItemBody::AgentMessage { .. } => ItemKind::AgentMessage,
            ItemBody::Reasoning { .. } => ItemKind::Reasoning,
            ItemBody::CommandExecution { .. } => ItemKind::CommandExecution,
            ItemBody::ContextCompaction => ItemKind::ContextCompaction,
            _ => ItemKind::Other,
        };
        Self { json: to_json(&Identified { id: &id, body }), id, kind }
    }

    /// The mark of a compaction. With a summary, that stands for all before it.
    pub fn compaction(id: ItemId, summary: Option<&str>) -> Self {
        let item = Self::new(id, &ItemBody::ContextCompaction);
        match summary.filter(|summary| !summary.trim().is_empty()) {
            Some(summary) => item.with_summary(summary),
            None => item,
        }
    }

    #[must_use]
    pub fn with_summary(&self, summary: &str) -> Self {
        self.edited(|fields| fields.set("tieline", Fields::default().with("summary", summary)))
    }

    /// Marks a command or an edit as one that touched only another machine's files.
    #[must_use]
    pub fn done_elsewhere(&self) -> Self {
        self.edited(|fields| fields.set("tieline", Fields::default().with("remote", true)))
    }

    pub fn is_done_elsewhere(&self) -> bool {
        self.json().contains(r#""tieline":{"remote":true}"#)
    }

    /// The start of a user's message, by which a thread is listed.
    pub fn preview(&self) -> Option<String> {
        const BYTES: usize = 1000;
        let ItemBody::UserMessage { content, .. } = (self.kind == ItemKind::UserMessage).then(|| self.body())? else {
            return None;
        };
        let text = UserInput::describe(&content);
        Some(text.trim()[..text.trim().floor_char_boundary(BYTES)].to_owned())
    }

    /// What [`Item::compaction`] was given.
    pub fn summary(&self) -> Option<String> {
        let fields = (self.kind == ItemKind::ContextCompaction).then(|| Fields::split(&self.json))?;
        fields.get::<Fields>("tieline")?.get("summary")
    }

    pub fn from_json(json: Box<RawValue>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            id: ItemId,
            r#type: ItemKind,
        }
        let head: Head = serde_json::from_str(json.get())?;
        Ok(Self { id: head.id, kind: head.r#type, json: json.into() })
    }

    pub fn json(&self) -> &str {
        self.json.get()
    }

    /// The typed view, which is [`ItemBody::Unknown`] for a type or shape that we do not know.
    pub fn body(&self) -> ItemBody {
        serde_json::from_str(self.json.get()).unwrap_or(ItemBody::Unknown)
    }

    /// The item with some fields changed and the others as they were.
    #[must_use]
    pub fn edited(&self, edit: impl FnOnce(&mut Fields)) -> Self {
        let mut fields = Fields::split(&self.json);
        edit(&mut fields);
        Self { id: self.id.clone(), kind: self.kind, json: to_json(&fields) }
    }

    /// The item with streamed text added to it.
    #[must_use]
    pub fn extended(&self, stream: Stream, text: &str) -> Self {
        self.edited(|fields| {
            let mut extend_part = |name, index: u16| {
                let (mut parts, index) = (fields.get::<Vec<String>>(name).unwrap_or_default(), usize::from(index));
                parts.resize(parts.len().max(index + 1), String::new());
                parts[index].push_str(text);
                fields.set(name, parts);
            };
            let name = match stream {
                Stream::Summary(index) => return extend_part("summary", index),
                Stream::Reasoning(index) => return extend_part("content", index),
                Stream::Message | Stream::Plan => "text",
                Stream::Output => "aggregatedOutput",
            };
            fields.set(name, fields.get::<String>(name).unwrap_or_default() + text);
        })
    }

    /// The item with a command's output cut to [`MAX_OUTPUT_BYTES`].
    #[must_use]
    pub fn bounded(self) -> Self {
        if self.kind != ItemKind::CommandExecution || self.json().len() <= MAX_OUTPUT_BYTES {
            return self;
        }
        self.edited(|fields| {
            if let Some(output) = fields.get::<String>("aggregatedOutput") {
                fields.set("aggregatedOutput", head_and_tail(&output, MAX_OUTPUT_BYTES));
            }
        })
    }

    /// The item as it reads once its turn has ended without it.
    #[must_use]
    pub fn abandoned(&self) -> Self {
        self.edited(|fields| {
            if fields.get("status") == Some(ItemStatus::InProgress) {
                fields.set("status", ItemStatus::Failed);
            }
        })
    }
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Deserialize::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// The item types that tieline makes or reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ItemBody {
    UserMessage {
        client_id: Option<String>,
        content: Vec<UserInput>,
    },
    AgentMessage {
        text: String,
        phase: Option<String>,
    },
    Reasoning {
        #[serde(default)]
        summary: Vec<String>,
        #[serde(default)]
        content: Vec<String>,
    },
    Plan {
        text: String,
    },
    CommandExecution {
        command: String,
        cwd: PathBuf,
        process_id: Option<String>,
        /// `agent` or `userShell`; Codex has more.
        source: String,
        status: ItemStatus,
        command_actions: Vec<CommandAction>,
        aggregated_output: Option<String>,
        exit_code: Option<i32>,
        duration_ms: Option<i64>,
    },
    FileChange {
        changes: Vec<FileChange>,
        status: ItemStatus,
    },
    /// Its status is never `Declined`: the protocol has no such value here.
    McpToolCall {
        server: String,
        tool: String,
        status: ItemStatus,
        arguments: Value,
        result: Option<ToolResult>,
        error: Option<ToolError>,
        duration_ms: Option<i64>,
    },
    WebSearch {
        query: String,
        action: Option<Value>,
    },
    ImageView {
        path: PathBuf,
    },
    ContextCompaction,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ItemStatus {
    InProgress,
    Completed,
    Failed,
    Declined,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum UserInput {
    Text {
        text: String,
        #[serde(default)]
        text_elements: Vec<Value>,
    },
    /// Has no `url` when it names a file that was uploaded to OpenAI.
    Image {
        url: Option<String>,
    },
    LocalImage {
        path: PathBuf,
    },
    Skill {
        name: String,
        path: PathBuf,
    },
    Mention {
        name: String,
        path: String,
    },
    #[serde(other)]
    Unknown,
}

impl UserInput {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), text_elements: Vec::new() }
    }

    /// The whole input as plain text, with a placeholder for each part that is not text.
    pub fn describe(input: &[Self]) -> String {
        let parts = input.iter().map(|part| match part {
            Self::Text { text, .. } => text.clone(),
            Self::Image { .. } => "[image]".to_owned(),
            Self::LocalImage { path } => format!("[image: {}]", path.display()),
            Self::Skill { name, path } => format!("[skill {name}: {}]", path.display()),
            Self::Mention { name, path } => format!("[{name}: {path}]"),
            Self::Unknown => "[attachment]".to_owned(),
        });
        parts.collect::<Vec<_>>().join("\n")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum CommandAction {
    Read { command: String, name: String, path: PathBuf },
    ListFiles { command: String, path: Option<String> },
    Search { command: String, query: Option<String>, path: Option<String> },
    Unknown { command: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: PathBuf,
    pub kind: ChangeKind,
    /// Unified hunks for an update; the file's content for an addition or deletion.
    pub diff: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ChangeKind {
    Add,
    Delete,
    Update { move_path: Option<PathBuf> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    /// MCP content blocks.
    pub content: Vec<Value>,
    pub structured_content: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolError {
    pub message: String,
}
