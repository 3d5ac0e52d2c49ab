//! What kind of thing a tool call is.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::CommandAction;

use super::{Edit, explore, read};

const IMAGE_KINDS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

#[derive(Clone, Debug)]
pub enum Tool {
    Shell(Shell),
    /// Reads, searches or lists files. `title` stands for a command line.
    Explore {
        title: String,
        action: CommandAction,
        image: Option<PathBuf>,
    },
    Edit(Edit),
    WebSearch {
        query: String,
    },
    WebFetch {
        url: String,
    },
    Mcp {
        server: String,
        tool: String,
    },
    /// Hands over the plan that Plan mode made.
    Plan {
        text: String,
    },
    Subagent,
    /// Keeps Claude's own books, such as its to-do list. It has no item.
    Hidden,
    Other,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Shell {
    pub command: String,
    #[serde(rename = "dangerouslyDisableSandbox")]
    pub unsandboxed: bool,
    pub allowed_domains: Vec<String>,
    #[serde(skip)]
    pub only_reads: bool,
    /// The files that it reads, if it does nothing else.
    #[serde(skip)]
    pub reads: Option<Vec<CommandAction>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    file_path: String,
    path: Option<String>,
    pattern: String,
    query: String,
    url: String,
    plan: String,
}

impl Tool {
    /// `servers` are the MCP servers' names, as far as they are known.
    pub fn of(name: &str, input: &Value, cwd: &Path, servers: &[String]) -> Self {
        if Edit::is_tool(name) {
            return Self::Edit(Edit::of(input));
        }
        if let Some(rest) = name.strip_prefix("mcp__") {
            return Self::mcp(rest, servers);
        }
        let Input { file_path, path, pattern, query, url, plan } = read(input);
        let shown = |path: &str| match Path::new(path).strip_prefix(cwd) {
            Ok(inside) if inside == Path::new("") => ".".to_owned(),
            Ok(inside) => inside.display().to_string(),
            Err(_) => path.to_owned(),
        };
        let path = path.as_deref().map(shown);
        let search =
            || format!("{name} {pattern}{}", path.as_ref().map(|path| format!(" in {path}")).unwrap_or_default());
        let explore = |title, action| Self::Explore { title, action, image: None };
        match name {
            "Bash" | "Monitor" => match read::<Shell>(input) {
                shell if shell.command.is_empty() => Self::Other,
                shell => {
                    let actions = explore::actions(&shell.command, cwd);
                    let is_unknown = |action: &CommandAction| matches!(action, CommandAction::Unknown { .. });
                    let (only_reads, reads) = (actions.is_some(), actions.filter(|all| !all.iter().any(is_unknown)));
                    Self::Shell(Shell { only_reads, reads, ..shell })
                }
            },
            "Read" => {
                let (title, file) = (format!("Read {}", shown(&file_path)), cwd.join(&file_path));
                let is_image = file
                    .extension()
                    .is_some_and(|kind| IMAGE_KINDS.iter().any(|known| kind.eq_ignore_ascii_case(known)));
                Self::Explore {
                    image: is_image.then(|| file.clone()),
                    action: explore::read_action(title.clone(), file),
                    title,
                }
            }
            "Grep" | "Glob" => {
                explore(search(), CommandAction::Search { command: search(), query: Some(pattern), path })
            }
            "LS" => {
                let title = format!("LS {}", path.as_deref().unwrap_or("."));
                explore(title.clone(), CommandAction::ListFiles { command: title, path })
            }
            "WebSearch" => Self::WebSearch { query },
            "WebFetch" => Self::WebFetch { url },
            "ExitPlanMode" => Self::Plan { text: plan },
            "Agent" | "Task" => Self::Subagent,
            "TodoWrite" | "TaskCreate" | "TaskUpdate" | "StructuredOutput" => Self::Hidden,
            _ => Self::Other,
        }
    }

    /// `__` divides the server from the tool, and may be part of either name too.
    fn mcp(name: &str, servers: &[String]) -> Self {
        let split = |server: &String| Some((server.clone(), name.strip_prefix(&(normalized(server) + "__"))?));
        let known = servers.iter().filter_map(split).min_by_key(|(_, tool)| tool.len());
        let found = known.or_else(|| name.split_once("__").map(|(server, tool)| (server.to_owned(), tool)));
        found.map_or(Self::Other, |(server, tool)| Self::Mcp { server, tool: tool.to_owned() })
    }
}

/// An MCP server's name as it is spelled in the names of its tools and prompts.
pub fn normalized(server: &str) -> String {
    server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
