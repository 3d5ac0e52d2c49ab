//! A script reads a field of arguments that came as a string as `undefined`, and puts that word in each prompt.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Decision, Event};
use crate::setup::WORKER;

const ENCODED: &str = "`args` is a string that holds JSON, so the script would read each field as undefined. \
    Call Workflow again with `args` as an object, such as {\"cwd\": \"/repo\"}, with no quotes around it.";

const UNGUARDED: &str = "The script reads fields of `args` without checking that it got an object, so a mistake would \
    put the word undefined in each worker's prompt. Add this below `meta`, and call Workflow again: \
    if (typeof args !== \"object\" || args === null) throw new Error(\"args must be an object\");";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Workflow {
    name: Option<String>,
    script: Option<String>,
    script_path: Option<PathBuf>,
    #[serde(default)]
    args: Value,
}

pub fn decide(event: &Event) -> Result<Option<Decision>> {
    if event.tool_name != "Workflow" {
        return Ok(None);
    }
    let Workflow { name, script, script_path, args } = Workflow::deserialize(&event.tool_input)?;
    let script = match script_path.map(|path| event.cwd.join(path)).filter(|path| path.is_file()) {
        Some(path) => std::fs::read_to_string(path)?,
        None => script.unwrap_or_default(),
    };
    if !script.contains(WORKER) && !name.is_some_and(|name| name.starts_with("tieline:")) {
        return Ok(None);
    }
    Ok(Some(match () {
        () if is_encoded(&args) => Decision::Deny(ENCODED.to_owned()),
        () if lacks_guard(&script) => Decision::Deny(UNGUARDED.to_owned()),
        () => Decision::Pass,
    }))
}

/// A string that is only text, such as a question, is a fair argument.
fn is_encoded(args: &Value) -> bool {
    let decoded = args.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    decoded.is_some_and(|inner| inner.is_object() || inner.is_array() || is_encoded(&inner))
}

/// It goes by the text, and so errs towards letting a script through.
fn lacks_guard(script: &str) -> bool {
    let code = Vec::from_iter(script.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    let in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let reads_field = code.match_indices("args").any(|(at, word)| {
        let (before, after) = (&code[..at], &code[at + word.len()..]);
        let field = after.strip_prefix("?.").or(after.strip_prefix('.'));
        let is_unpacked = before.trim_end().strip_suffix('=').is_some_and(|left| left.trim_end().ends_with('}'));
        !before.ends_with(|c| in_name(c) || c == '.' || c == '/')
            && !after.starts_with(in_name)
            && (field.is_some_and(|field| field.starts_with(in_name)) || after.starts_with('[') || is_unpacked)
    });
    let has = |text| code.contains(text);
    reads_field && !(has("throw") && (has("typeof args") || has("JSON.parse(args") || has("Array.isArray(args")))
}
