//! Items in the form that each of Codex's two UIs needs, live or from the history. Each function gives `None` for a
//! message that can go as it is.

use serde_json::{Value, value::RawValue};
use tieline_protocol::{Fields, Json, to_json};

use crate::{app, client::Client};

pub fn answer(client: &Client, message: &RawValue) -> Option<Json> {
    if client.is_codex_app() && message.get().contains(app::UNMARKED) {
        with_items_changed(message, "agentMessage", "text", app::marked)
    } else if client.is_codex_tui() && message.get().contains("commandExecution") {
        with_items_changed(message, "commandExecution", "command", as_script)
    } else {
        None
    }
}

pub fn notification(client: &Client, method: &str, params: &Fields) -> Option<Json> {
    let has_item = client.is_codex_ui() && matches!(method, "item/started" | "item/completed");
    has_item.then(|| answer(client, &to_json(params)))?
}

pub fn request(client: &Client, params: &Fields) -> Option<Fields> {
    let command = client.is_codex_tui().then(|| params.get::<String>("command"))??;
    Some(params.clone().with("command", as_script(&command)))
}

/// The terminal UI takes a command for a quoted list of arguments, and quotes it again to draw it.
/// So `a && b` would read `a '&&' b`, on an approval too. It draws the script of a `bash -lc` as it is.
fn as_script(command: &str) -> String {
    let redrawn = shlex::split(command).and_then(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
    let wrapped = shlex::try_join(["bash", "-lc", command]).ok().filter(|_| redrawn.as_deref() != Some(command));
    wrapped.unwrap_or_else(|| command.to_owned())
}

/// Changes one text of each item of a kind, wherever the message has them.
fn with_items_changed(message: &RawValue, kind: &str, field: &str, change: fn(&str) -> String) -> Option<Json> {
    let mut message: Value = serde_json::from_str(message.get()).ok()?;
    let mut unseen = vec![&mut message];
    while let Some(value) = unseen.pop() {
        match value {
            Value::Object(fields) => match fields.get("type").is_some_and(|found| found == kind) {
                true => {
                    if let Some(Value::String(text)) = fields.get_mut(field) {
                        *text = change(text);
                    }
                }
                false => unseen.extend(fields.values_mut()),
            },
            Value::Array(values) => unseen.extend(values),
            _ => {}
        }
    }
    Some(to_json(&message))
}
