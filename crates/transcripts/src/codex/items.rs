//! The items of a paginated rollout, which are the protocol's in another spelling.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tieline_protocol::{
    ChangeKind, CommandAction, Fields, FileChange, Item, ItemBody, ItemId, ItemStatus, ToolError, ToolResult, UserInput,
};

use crate::entry::user_message;

/// A part of a message.
#[derive(Deserialize)]
pub(super) struct Part {
    #[serde(default)]
    r#type: String,
    pub text: Option<String>,
    image_url: Option<String>,
    name: Option<String>,
    path: Option<PathBuf>,
}

impl Part {
    pub fn into_input(self) -> Option<UserInput> {
        Some(match (&*self.r#type, self.name, self.path) {
            ("local_image", _, Some(path)) => UserInput::LocalImage { path },
            ("skill", Some(name), Some(path)) => UserInput::Skill { name, path },
            ("mention", Some(name), Some(path)) => UserInput::Mention { name, path: path.to_string_lossy().into() },
            _ if self.image_url.is_some() => UserInput::Image { url: self.image_url },
            _ => UserInput::text(self.text?),
        })
    }

    pub fn text_of(parts: Vec<Self>) -> String {
        parts.into_iter().filter_map(|part| part.text).collect()
    }
}

pub(super) struct Shown(Fields);

impl<'de> Deserialize<'de> for Shown {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Fields::deserialize(deserializer).map(Self)
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Parsed {
    Read { cmd: String, name: String, path: PathBuf },
    ListFiles { cmd: String, path: Option<String> },
    Search { cmd: String, query: Option<String>, path: Option<String> },
    Unknown { cmd: String },
}

impl Shown {
    pub fn client_id(&self) -> Option<String> {
        self.0.get("client_id")
    }

    /// `summary` is that of the latest compaction.
    pub fn into_item(self, cwd: &Path, summary: &mut Option<String>) -> Item {
        let Self(fields) = &self;
        let (id, kind) = (ItemId::from(self.text("id")), self.text("type"));
        let parts = || fields.get::<Vec<Part>>("content").unwrap_or_default();
        let status =
            fields.get("status").filter(|&status| status != ItemStatus::InProgress).unwrap_or(ItemStatus::Failed);
        let duration_ms = fields.get::<Duration>("duration").map(|duration| duration.as_millis() as i64);
        let body = match &*kind {
            "UserMessage" => return user_message(id, parts().into_iter().filter_map(Part::into_input).collect()),
            "ContextCompaction" => return Item::compaction(id, summary.take().as_deref()),
            "CollabAgentToolCall" => return self.subagent_call(id),
            "AgentMessage" => ItemBody::AgentMessage { text: Part::text_of(parts()), phase: fields.get("phase") },
            "Plan" => ItemBody::Plan { text: self.text("text") },
            "Reasoning" => ItemBody::Reasoning {
                summary: fields.get("summary_text").unwrap_or_default(),
                content: fields.get("raw_content").unwrap_or_default(),
            },
            "CommandExecution" => {
                let cwd = self.path("cwd").unwrap_or_else(|| cwd.to_owned());
                let parsed = fields.get::<Vec<Parsed>>("parsed_cmd").unwrap_or_default();
                ItemBody::CommandExecution {
                    command: shell_words(&fields.get::<Vec<String>>("command").unwrap_or_default()),
                    command_actions: parsed.into_iter().map(|parsed| parsed.into_action(&cwd)).collect(),
                    cwd,
                    process_id: fields.get("process_id"),
                    source: camel_case(&fields.get::<String>("source").unwrap_or_else(|| "agent".to_owned())),
                    status,
                    aggregated_output: fields.get("aggregated_output"),
                    exit_code: fields.get("exit_code"),
                    duration_ms,
                }
            }
            "FileChange" => file_change(&fields.get("changes").unwrap_or_default(), status),
            "WebSearch" => ItemBody::WebSearch { query: self.text("query"), action: None },
            "ImageView" => ItemBody::ImageView { path: cwd.join(self.path("path").unwrap_or_default()) },
            "McpToolCall" => ItemBody::McpToolCall {
                server: self.text("server"),
                tool: self.text("tool"),
                status: status_of(status == ItemStatus::Completed),
                arguments: fields.get("arguments").unwrap_or_default(),
                result: fields.get("result"),
                error: fields.get::<ToolError>("error"),
                duration_ms,
            },
            _ => {
                let mut rest = fields.clone();
                rest.retain(|name, _| !["id", "type"].contains(&name));
                tool_call("codex", &kind, json!(rest), Some(String::new()))
            }
        };
        Item::new(id, &body)
    }

    fn text(&self, name: &str) -> String {
        self.0.get(name).unwrap_or_default()
    }

    /// Newer versions write a path as a URL.
    fn path(&self, name: &str) -> Option<PathBuf> {
        let text: String = self.0.get(name)?;
        let path = url::Url::parse(&text).ok().and_then(|url| url.to_file_path().ok());
        // An item is JSON, which cannot hold a path that is not UTF-8.
        Some(path.map_or(text, |path| path.to_string_lossy().into_owned()).into())
    }

    fn subagent_call(&self, id: ItemId) -> Item {
        let state = |state: Value| match &state {
            Value::Object(tagged) => {
                tagged.iter().next().map(|(status, message)| json!({"status": camel_case(status), "message": message}))
            }
            _ => state.as_str().map(|status| json!({"status": camel_case(status), "message": null})),
        };
        let states = self.0.get::<BTreeMap<String, Value>>("agents_states").unwrap_or_default();
        let states =
            BTreeMap::from_iter(states.into_iter().filter_map(|(thread, value)| Some((thread, state(value)?))));
        Item::new(id, &ItemBody::Unknown).edited(|fields| {
            fields.set("type", "collabAgentToolCall");
            fields.set("agentsStates", states);
            ["tool", "status"].iter().for_each(|name| fields.set(name, camel_case(&self.text(name))));
            for name in ["sender_thread_id", "receiver_thread_ids", "prompt", "model", "reasoning_effort"] {
                fields.set(&camel_case(name), self.0.get::<Value>(name));
            }
        })
    }
}

impl Parsed {
    fn into_action(self, cwd: &Path) -> CommandAction {
        match self {
            Self::Read { cmd, name, path } => CommandAction::Read { command: cmd, name, path: cwd.join(path) },
            Self::ListFiles { cmd, path } => CommandAction::ListFiles { command: cmd, path },
            Self::Search { cmd, query, path } => CommandAction::Search { command: cmd, query, path },
            Self::Unknown { cmd } => CommandAction::Unknown { command: cmd },
        }
    }
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |all, word| {
        let (initial, rest) = word.split_at(word.ceil_char_boundary(1));
        all + &initial.to_uppercase() + rest
    })
}

pub(crate) fn shell_words(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}

pub(super) fn status_of(succeeded: bool) -> ItemStatus {
    if succeeded { ItemStatus::Completed } else { ItemStatus::Failed }
}

/// A call that has no `output` never ended.
pub(crate) fn tool_call(server: &str, tool: &str, arguments: Value, output: Option<String>) -> ItemBody {
    let status = status_of(output.is_some());
    let content = |text: String| Vec::from_iter((!text.is_empty()).then(|| json!({"type": "text", "text": text})));
    let result = output.map(|text| ToolResult { content: content(text), structured_content: None });
    ItemBody::McpToolCall {
        server: server.to_owned(),
        tool: tool.to_owned(),
        status,
        arguments,
        result,
        error: None,
        duration_ms: None,
    }
}

pub(super) fn file_change(changes: &Value, status: ItemStatus) -> ItemBody {
    #[derive(Deserialize)]
    #[serde(tag = "type", rename_all = "snake_case")]
    enum Change {
        Add { content: String },
        Delete { content: Option<String> },
        Update { unified_diff: String, move_path: Option<PathBuf> },
    }
    let changes =
        BTreeMap::<PathBuf, Change>::deserialize(changes).unwrap_or_default().into_iter().map(|(path, change)| {
            let (kind, diff) = match change {
                Change::Add { content } => (ChangeKind::Add, content),
                Change::Delete { content } => (ChangeKind::Delete, content.unwrap_or_default()),
                Change::Update { unified_diff, move_path } => (ChangeKind::Update { move_path }, unified_diff),
            };
            FileChange { path, kind, diff }
        });
    ItemBody::FileChange { changes: changes.collect(), status }
}
