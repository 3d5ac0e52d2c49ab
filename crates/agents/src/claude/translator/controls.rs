//! Our requests to Claude Code: a turn's settings, and what clients ask about a live session.

use std::collections::HashMap;

use serde_json::{Value, json};
use tieline_protocol::{Error, ErrorKind, Fields, Json, Mode, Reviewer, Settings, SettingsChange, TurnError, to_json};
use tieline_transcripts::claude_tools::{normalized, read};

use super::Translator;
use crate::{
    CallId, Event,
    claude::{
        hooks::Hooks,
        launch::{effort, shows_thinking},
        listing::McpStatus,
        policy::Rules,
        wire::{self, ContextUsage, Response},
    },
};

pub struct Controls {
    /// Whether Claude Code says what becomes of each prompt.
    pub reports_lifecycle: bool,
    awaited: HashMap<String, Awaited>,
    count: u64,
    /// What the process has been told. `None` is what it refused.
    model: Option<String>,
    mode: Option<&'static str>,
    is_sealed: Option<bool>,
}

pub enum Awaited {
    Nothing,
    Model,
    Mode,
    Seal,
    Window,
    Hooks(CallId),
    /// With the name of the one that is wanted, if not all are.
    Servers(CallId, Option<String>),
    /// Its answer is the client's, as it comes.
    Mcp(CallId),
    Output {
        task: String,
        is_last: bool,
    },
    Stop(CallId),
}

/// A client's own use of one of the session's MCP servers.
#[derive(serde::Deserialize)]
struct McpRequest {
    server: String,
    tool: Option<String>,
    arguments: Option<Value>,
    uri: Option<String>,
}

impl McpRequest {
    fn into_control(self) -> Value {
        match self.tool {
            Some(tool) => json!({
                "subtype": "mcp_call", "tool": normalized(&format!("mcp__{}__{tool}", self.server)),
                "arguments": self.arguments.unwrap_or_else(|| json!({})), "result_not_for_model": true, "soft_error_result": true,
            }),
            None => json!({"subtype": "mcp_read_resource", "serverName": self.server, "uri": self.uri}),
        }
    }
}

impl Controls {
    pub fn new(settings: &Settings) -> Self {
        Self {
            reports_lifecycle: false,
            awaited: HashMap::new(),
            count: 0,
            model: Some(settings.model.clone()),
            mode: Some("default"),
            is_sealed: Some(false),
        }
    }

    /// A prompt must not run on another model, or in another mode, than its turn says.
    pub fn is_settling(&self) -> bool {
        self.awaited.values().any(|awaited| matches!(awaited, Awaited::Model | Awaited::Mode | Awaited::Seal))
    }
}

impl Translator {
    pub(super) fn request(&mut self, request: Value, awaited: Awaited) {
        self.controls.count += 1;
        let id = format!("tieline-{}", self.controls.count);
        self.lines.push(wire::request(&id, request));
        self.controls.awaited.insert(id, awaited);
    }

    pub(super) fn apply_settings(&mut self, settings: Settings) {
        if !self.setup.has_fixed_model && self.controls.model.as_ref() != Some(&settings.model) {
            self.controls.model = Some(settings.model.clone());
            // The new model may have no auto mode.
            self.controls.mode.take_if(|mode| *mode == "auto");
            self.request(json!({"subtype": "set_model", "model": settings.model}), Awaited::Model);
        }
        if effort(&settings) != effort(&self.setup.settings) {
            self.request(
                json!({"subtype": "apply_flag_settings", "settings": {"effortLevel": effort(&settings)}}),
                Awaited::Nothing,
            );
        }
        if shows_thinking(&settings) != shows_thinking(&self.setup.settings) {
            let display = shows_thinking(&settings).then_some("summarized");
            self.request(json!({"subtype": "set_max_thinking_tokens", "thinking_display": display}), Awaited::Nothing);
        }
        self.setup.settings = settings;
        if self.setup.settings.policy.reviewer == Reviewer::AutoReview && self.setup.confinement.is_read_only() {
            self.give_up_auto_review("the sandbox is read-only");
        }
        self.apply_mode();
    }

    fn apply_mode(&mut self) {
        let mode = match self.setup.settings.collaboration_mode.mode {
            Mode::Plan => "plan",
            Mode::Default
                if (Rules { settings: &self.setup.settings, confinement: &self.setup.confinement }).has_reviewer() =>
            {
                "auto"
            }
            Mode::Default => "default",
        };
        if self.controls.mode.replace(mode) != Some(mode) {
            self.request(json!({"subtype": "set_permission_mode", "mode": mode}), Awaited::Mode);
        }
        let confinement = &self.setup.confinement;
        let seals = mode == "plan" && confinement.can_be_sealed();
        if self.controls.is_sealed.replace(seals) != Some(seals) {
            let sandbox = if seals { confinement.sealed_settings() } else { confinement.settings() };
            self.request(json!({"subtype": "apply_flag_settings", "settings": {"sandbox": sandbox}}), Awaited::Seal);
        }
    }

    fn give_up_auto_review(&mut self, cause: &str) {
        self.setup.settings.policy.reviewer = Reviewer::User;
        let summary = format!("Claude has no auto-review here, so you are asked instead: {cause}");
        self.main.events.push(Event::Settings(Box::new(self.setup.settings.clone())));
        self.main.events.push(Event::notify("configWarning", None, &json!({"summary": summary})));
    }

    /// Serves a client's request about the session.
    pub fn call(&mut self, call: CallId, method: &str, params: &Fields) {
        let result = match method {
            "mcpServerStatus/list" => {
                return self
                    .request(json!({"subtype": "mcp_status"}), Awaited::Servers(call, params.get("serverName")));
            }
            "mcpServer/tool/call" | "mcpServer/resource/read" => match params.parse::<McpRequest>() {
                Ok(request) => return self.request(request.into_control(), Awaited::Mcp(call)),
                Err(error) => Err(error),
            },
            "hooks/list" => return self.request(json!({"subtype": "get_hooks_listing"}), Awaited::Hooks(call)),
            "turn/settings/update" => self.update_turn(params),
            "thread/backgroundTerminals/terminate" => return self.terminate_shell(call, params),
            "thread/backgroundTerminals/list" => Ok(self.list_shells()),
            "thread/backgroundTerminals/clean" => Ok(self.stop_shells()),
            _ => Err(Error::unsupported(method)),
        };
        self.reply(call, result);
    }

    /// The next turn brings the thread's own settings again.
    fn update_turn(&mut self, params: &Fields) -> Result<Json, Error> {
        let is_running = self.run.is_some() && params.get("turnId").as_ref() == Some(&self.main.turn);
        if is_running {
            let SettingsChange { model, effort, summary, approvals_reviewer, .. } = params.parse()?;
            let change = SettingsChange { model, effort, summary, approvals_reviewer, ..SettingsChange::default() };
            let mut settings = self.setup.settings.clone();
            settings.apply(&change, &self.cwd);
            self.apply_settings(settings);
        }
        Ok(to_json(&json!({"status": if is_running { "applied" } else { "targetUnavailable" }})))
    }

    pub(super) fn reply(&mut self, call: CallId, result: Result<Json, Error>) {
        self.main.events.push(Event::Reply { call, result });
    }

    /// Claude Code also echoes our own responses, which nothing waits for.
    pub(super) fn take_response(&mut self, response: Response) {
        let Some(awaited) = self.controls.awaited.remove(&response.request_id) else { return };
        match (awaited, response.into_result()) {
            (Awaited::Model, Ok(_)) => {
                self.request(json!({"subtype": "get_context_usage", "detail": "summary"}), Awaited::Window)
            }
            (Awaited::Model, Err(cause)) => {
                self.controls.model = None;
                self.drop_held(Some(TurnError::new(
                    ErrorKind::ModelNotFound,
                    format_args!("{cause}; pick another model"),
                )));
            }
            (Awaited::Mode, Err(cause)) if self.controls.mode == Some("auto") => {
                self.give_up_auto_review(&cause);
                self.apply_mode();
            }
            (Awaited::Mode | Awaited::Seal, Err(cause)) => {
                (self.controls.mode, self.controls.is_sealed) = (None, None);
                self.drop_held(Some(TurnError::other(format_args!("Claude Code refused the thread's mode: {cause}"))));
            }
            (Awaited::Window, result) => {
                self.meter.window = result.ok().and_then(|usage| read::<ContextUsage>(&usage).max_tokens)
            }
            (Awaited::Hooks(call), result) => {
                let (cwd, claude_home) = (&self.setup.settings.cwd, &self.setup.confinement.claude_home);
                let result = result.map(|listed| to_json(&read::<Hooks>(&listed).into_response(cwd, claude_home)));
                self.reply(call, result.map_err(Error::failed));
            }
            (Awaited::Mcp(call), result) => {
                self.reply(call, result.map(|answer| to_json(&answer)).map_err(Error::invalid))
            }
            (Awaited::Servers(call, only), result) => {
                self.reply(
                    call,
                    result
                        .map(|status| to_json(&read::<McpStatus>(&status).into_response(only)))
                        .map_err(Error::failed),
                );
            }
            (Awaited::Output { task, is_last }, result) => {
                self.take_output(&task, result.ok().map(|tail| read(&tail)), is_last)
            }
            (Awaited::Stop(call), result) => {
                self.reply(call, result.map(|_| to_json(&json!({"terminated": true}))).map_err(Error::failed))
            }
            (Awaited::Mode | Awaited::Seal | Awaited::Nothing, _) => {}
        }
        self.release_held();
    }
}
