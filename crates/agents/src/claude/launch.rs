//! How `claude` is started: its arguments, variables and `initialize` request.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tieline_protocol::Settings;

use super::{client_servers::ClientServers, client_tools::ClientTools, instructions::Project, sandbox::Confinement};
use crate::{McpServer, Open};

const STREAM_JSON: &str = "-p --input-format stream-json --output-format stream-json --verbose \
    --include-partial-messages --replay-user-messages --permission-prompt-tool stdio --permission-mode manual";

const SIDE_TURN_PROMPT: &str = "Answer the request directly and briefly.";

const FOREIGN_TOOLS_NOTE: &str = "The client's instructions above may describe tools for starting or messaging other \
    threads, worktrees, automations or the sidebar. Where you were not given such a tool, do not search for it: ask \
    the user to take that step in their client.";

pub struct Launch {
    pub cwd: PathBuf,
    pub args: Vec<String>,
    /// Defaults, which the user's own variables override.
    pub variables: Vec<(&'static str, &'static str)>,
    pub initialize: Value,
    pub client_tools: ClientTools,
}

impl Launch {
    fn new(cwd: &Path, trusted: bool) -> Self {
        // Without the eager flush, a thread that is forked as its turn ends would not find that turn in the file.
        let variables = vec![("CLAUDE_CODE_STARTUP_FAILURE_RESULTS", "1"), ("CLAUDE_CODE_EAGER_FLUSH", "1")];
        let mut launch = Self {
            cwd: cwd.to_owned(),
            args: Vec::new(),
            variables,
            initialize: json!({}),
            client_tools: ClientTools::default(),
        };
        launch.add(STREAM_JSON.split_whitespace());
        // `-p` skips the trust dialog, and would run a project's hooks and MCP servers at once.
        if !trusted {
            launch.add(["--setting-sources", "user"]);
        }
        launch
    }

    /// A process that is only asked what it has. It runs no hooks and leaves no session.
    pub fn probe(cwd: &Path, trusted: bool) -> Self {
        let mut launch = Self::new(cwd, trusted);
        launch.add(["--no-session-persistence", "--settings", r#"{"disableAllHooks":true}"#]);
        launch
    }

    #[must_use]
    pub fn without_mcp_servers(mut self) -> Self {
        self.add(["--strict-mcp-config"]);
        self
    }

    pub fn session(open: &Open, cwd: &Path, model: Option<&str>, confinement: &Confinement, project: &Project) -> Self {
        let mut launch = if open.bare { Self::bare(cwd) } else { Self::full(open, cwd, confinement, project) };
        launch.add(model.map(|model| format!("--model={model}")));
        launch.add(effort(&open.settings).map(|effort| format!("--effort={effort}")));
        if let Some(schema) = &open.output_schema {
            launch.initialize["jsonSchema"] = schema.clone();
            // Claude Code refuses a schema that names a later draft than 7.
            launch.initialize["jsonSchema"].as_object_mut().map(|schema| schema.remove("$schema"));
        }
        launch
    }

    fn bare(cwd: &Path) -> Self {
        let mut launch = Self::probe(cwd, false).without_mcp_servers();
        launch.add(["--tools", "", "--disable-slash-commands"]);
        launch.variables.extend([("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"), ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")]);
        launch.initialize["systemPrompt"] = json!([SIDE_TURN_PROMPT]);
        launch
    }

    fn full(open: &Open, cwd: &Path, confinement: &Confinement, project: &Project) -> Self {
        let mut launch = Self::new(cwd, open.trusted);
        // By default, plan mode lets a classifier approve commands, which the user has not chosen.
        let mut settings = json!({"sandbox": confinement.settings(), "useAutoModeDuringPlan": false});
        if let Some(toolset) = &open.toolset {
            // The review gate leaves jobs alone.
            launch.variables.push(("TIELINE_JOB", "1"));
            // A job ends with its turn, so "I have started it" would be its answer.
            launch.variables.push(("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"));
            launch.add(["--disallowedTools=Workflow,Monitor,CronCreate,ScheduleWakeup"]);
            launch.add(toolset.mcp_servers.is_empty().then_some("--strict-mcp-config"));
            launch.add((!toolset.web).then_some("--disallowedTools=WebSearch,WebFetch"));
            settings["allowedMcpServers"] =
                open.named_servers().iter().map(|name| json!({"serverName": name})).collect();
        }
        launch.add(["--settings", &settings.to_string()]);
        // The mode is the user's to choose, and is the thread's.
        launch.add(["--disallowedTools=EnterPlanMode"]);
        launch.add(open.ephemeral.then_some("--no-session-persistence"));
        // Recent models return no thinking unless it is asked for.
        launch.add(shows_thinking(&open.settings).then_some("--thinking-display=summarized"));
        if let Some(tools) = &open.tools {
            launch.add([format!("--mcp-config={}", json!({"mcpServers": {McpServer::NAME: tools}}))]);
            launch.forbid(tools.withheld.iter().map(|tool| format!("mcp__{}__{tool}", McpServer::NAME)));
        }
        launch.initialize = json!({
            "hooks": {
                "PreToolUse": [{"hookCallbackIds": ["policy"], "onFailure": "block"}],
                // Its answer may wait for the user.
                "PreSkillShellCommand": [{"hookCallbackIds": ["skill"], "onFailure": "block", "timeout": 24 * 60 * 60}],
                "PostToolBatch": [{"hookCallbackIds": ["ended"]}],
            },
            "forwardSubagentText": true,
            "askWhenAutoModeCannotCheck": true,
        });
        launch.client_tools = ClientTools::of(open);
        launch.initialize["sdkMcpServers"] = json!(launch.client_tools.servers());
        launch.forbid(open.extras.forbids_web_search.then(|| "WebSearch".to_owned()));
        launch.variables.extend(open.extras.forbids_memory.then_some(("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")));
        let clients = ["baseInstructions", "developerInstructions"].map(|name| open.params.get::<String>(name));
        let mut instructions: Vec<_> = clients.into_iter().flatten().filter(|text| !text.is_empty()).collect();
        if !instructions.is_empty() {
            instructions.push(FOREIGN_TOOLS_NOTE.to_owned());
        }
        instructions.extend(open.extras.instructions.clone());
        instructions.extend(project.instructions());
        if !instructions.is_empty() {
            launch.initialize["appendSystemPrompt"] = instructions.join("\n\n").into();
            // A resumed session would otherwise keep the prompt that it began with.
            launch.initialize["systemPromptSnapshot"] = false.into();
        }
        launch
    }

    /// They may hold secrets, so they go on standard input and not among the arguments.
    pub fn add_servers(&mut self, servers: &ClientServers) {
        if !servers.entries.is_empty() {
            self.add(["--await-initialize"]);
            self.initialize["mcpServers"] = json!(servers.entries);
            self.forbid(servers.disabled_tools.iter().cloned());
        }
    }

    fn forbid(&mut self, tools: impl IntoIterator<Item = String>) {
        self.add(tools.into_iter().map(|tool| format!("--disallowedTools={tool}")));
    }

    pub fn add(&mut self, args: impl IntoIterator<Item = impl Into<String>>) {
        self.args.extend(args.into_iter().map(Into::into));
    }
}

pub const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max"];

/// A thread may carry an effort that only another vendor has.
pub fn effort(settings: &Settings) -> Option<&str> {
    settings.effort.as_deref().filter(|effort| EFFORTS.contains(effort))
}

pub fn shows_thinking(settings: &Settings) -> bool {
    settings.summary.as_deref() != Some("none")
}
