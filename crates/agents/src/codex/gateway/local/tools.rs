//! The tools as the model sees them.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

pub const NAMESPACE: &str = "local_workspace";

const PURPOSE: &str = "The user's live project, on the user's own machine. Prefer these tools to your own for all that \
    concerns the project, and read its AGENTS.md with them: your own folder is at best a copy that lags behind. Paths are \
    relative to the project's root, and cannot leave it.";

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    List {
        #[serde(default)]
        path: PathBuf,
    },
    Read {
        path: PathBuf,
        first_line: Option<usize>,
        lines: Option<usize>,
    },
    Search {
        pattern: String,
        #[serde(default)]
        path: PathBuf,
    },
    Write {
        path: PathBuf,
        content: String,
    },
    Replace {
        path: PathBuf,
        old: String,
        new: String,
        #[serde(default)]
        all: bool,
    },
    Run(Run),
}

#[derive(Deserialize)]
pub struct Run {
    pub command: String,
    #[serde(default)]
    pub cwd: PathBuf,
    pub timeout_seconds: Option<u64>,
    /// Why it must leave the sandbox.
    pub unsandboxed_because: Option<String>,
}

impl Tool {
    pub fn parse(name: &str, arguments: Value) -> Result<Self, String> {
        serde_json::from_value(json!({ name: arguments })).map_err(|cause| format!("invalid call: {cause}"))
    }
}

/// Whether it can change anything.
pub fn acts(name: &str) -> bool {
    ["write", "replace", "run"].contains(&name)
}

pub fn definition() -> Value {
    let of = |kind: &str, description: &str| json!({ "type": kind, "description": description });
    let tool = |name: &str, description: &str, required: &[&str], properties: Value| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "type": "function", "name": name, "description": description, "inputSchema": schema })
    };
    let (file, folder) = (of("string", "A file"), of("string", "A folder. Default: the root"));
    let read = json!({ "path": file, "first_line": of("integer", "From 1"), "lines": of("integer", "How many") });
    let search = json!({ "pattern": of("string", "A regular expression, for one line"), "path": folder });
    let replace = json!({
        "path": file, "old": of("string", "The exact text"), "new": of("string", "What takes its place"),
        "all": of("boolean", "Replace every occurrence. Otherwise there must be just one"),
    });
    let run = json!({
        "command": of("string", "For the user's shell"), "cwd": folder,
        "timeout_seconds": of("integer", "Default: 120. At most 3600"),
        "unsandboxed_because": of("string", "Only if the sandbox stops it: your reason, which the user is asked about"),
    });
    let tools = [
        tool("list", "Lists a folder.", &[], json!({ "path": folder })),
        tool("read", "Reads a text file.", &["path"], read),
        tool("search", "Finds lines in the files that git does not ignore.", &["pattern"], search),
        tool(
            "write",
            "Makes or overwrites a text file.",
            &["path", "content"],
            json!({ "path": file, "content": of("string", "All of it") }),
        ),
        tool("replace", "Replaces text in a file.", &["path", "old", "new"], replace),
        tool(
            "run",
            "Runs a command in a sandbox, and gives its exit status and output. Nothing outlives it.",
            &["command"],
            run,
        ),
    ];
    json!({ "type": "namespace", "name": NAMESPACE, "description": PURPOSE, "tools": tools })
}
