//! What crosses to and from a gateway. This machine's paths and secrets do not go out, and no authority comes in.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use serde_json::{Value, json};
use tieline_protocol::{
    AccountKind, AgentId, Error, Fields, Item, ItemBody, Sandbox, Settings, SettingsChange, ThreadId, Turn, TurnError,
    TurnId,
};

use super::{Gateway, local};
use crate::{CallId, Description, Event, Mark, Open, Ready, codex::names::Names};

/// A client's `config` can hold secrets and commands of this machine, so it is not among them.
const OPENING_PARAMS: [&str; 6] =
    ["baseInstructions", "developerInstructions", "dynamicTools", "personality", "serviceTier", "threadSource"];

/// Starts each anchor of a session that has the local tools. Codex takes tools only when a session starts, so one that
/// differs in this is not resumed, and its successor gets the thread as a handoff.
const WITH_TOOLS: &str = "local:";

#[derive(Default)]
pub struct Border {
    gateway: AgentId,
    names: Names,
    thread: ThreadId,
    /// The thread's, as the hub has set them. Nothing that the gateway says changes the folder or the policy.
    pub settings: Settings,
    /// The settings before and after each change that the gateway has yet to answer.
    changes: HashMap<CallId, (Settings, Settings)>,
    pub has_tools: bool,
    has_client_tools: bool,
    /// What it does on its own machine then reaches this one.
    is_synced: bool,
    pub is_ready: bool,
    /// The turn in which the local tools work. It is one that was asked for, by a prompt or a goal, and not stopped.
    pub running: Option<TurnId>,
    prompts: HashSet<CallId>,
    has_goal: bool,
}

impl Border {
    pub fn new(Gateway { id, settings, .. }: &Gateway, open: &Open) -> Self {
        Self {
            gateway: id.clone(),
            names: Names::new(Some(id.to_string())),
            thread: open.thread.clone().unwrap_or_else(ThreadId::generate),
            settings: open.settings.clone(),
            has_tools: settings.local_workspace && !open.bare,
            has_client_tools: settings.client_tools,
            is_synced: settings.sync.is_some(),
            ..Self::default()
        }
    }

    /// Whether the gateway may put such a request to the thread's clients.
    pub fn may_ask(&self, method: &str) -> bool {
        match method {
            "item/tool/call" => self.has_client_tools,
            method => method.starts_with("item/") || method == "mcpServer/elicitation/request",
        }
    }

    /// `copy` is the project's place on the gateway. With none, the gateway chooses a folder.
    pub fn opening(&self, open: Open, copy: Option<PathBuf>) -> Open {
        let mut params = open.params.clone();
        params.retain(|name, _| OPENING_PARAMS.contains(&name) && (name != "dynamicTools" || self.has_client_tools));
        // A subagent would be a thread of ours that the gateway names.
        params.set("config", json!({ "features.multi_agent": false, "agents.enabled": false }));
        if self.has_tools {
            let mut tools: Vec<Value> = params.get("dynamicTools").unwrap_or_default();
            tools.push(local::definition());
            params.set("dynamicTools", tools);
        }
        let trusted = open.trusted && copy.is_some();
        let mut settings = Settings {
            cwd: copy.unwrap_or_default(),
            model: self.native_model(),
            model_provider: String::new(),
            active_permission_profile: None,
            ..open.settings.clone()
        };
        settings.policy.sandbox = self.sandbox();
        settings.collaboration_mode.settings.model = self.native_model();
        let marks = open.marks.iter().filter(|mark| mark.anchor.starts_with(WITH_TOOLS) == self.has_tools);
        let marks =
            marks.map(|mark| Mark { anchor: mark.anchor.replacen(WITH_TOOLS, "", 1), ..mark.clone() }).collect();
        let thread = Some(self.thread.clone());
        Open { thread, settings, keeps_settings: false, params, marks, trusted, tools: None, ..open }
    }

    fn native_model(&self) -> String {
        self.settings.model.split_once('/').map_or("", |(_, model)| model).to_owned()
    }

    /// The thread's sandbox, without this machine's folders.
    fn sandbox(&self) -> Sandbox {
        let mut sandbox = self.settings.policy.sandbox.clone();
        if let Sandbox::WorkspaceWrite { writable_roots, .. } = &mut sandbox {
            writable_roots.clear();
        }
        sandbox
    }

    pub fn outgoing(&mut self, call: CallId, method: &str, mut params: Fields) -> Result<Fields, Error> {
        match method {
            "turn/start" => self.prompts.extend([call]),
            "turn/interrupt" => (self.running, self.prompts, self.has_goal) = Default::default(),
            "thread/goal/set" | "thread/goal/clear" => self.has_goal = method == "thread/goal/set",
            _ => {}
        }
        if ["turn/start", "thread/settings/update"].contains(&method) {
            let (change, earlier) = (params.parse::<SettingsChange>()?, self.settings.clone());
            self.settings.apply(&change, &earlier.cwd);
            if self.settings != earlier {
                self.changes.insert(call, (earlier, self.settings.clone()));
            }
            params.retain(|name, _| !["permissions", "sandbox"].contains(&name));
            // A thread that the gateway still had loaded has kept the settings of its last connection.
            params = params.merged(Fields::of(&self.settings.policy)).with("sandboxPolicy", self.sandbox());
            params.set("model", &self.settings.model);
        }
        params.retain(|name, _| !["cwd", "runtimeWorkspaceRoots", "environments", "config"].contains(&name));
        Ok(self.names.with_native_model(params))
    }

    /// `None` for what the hub must not hear from a gateway.
    pub fn incoming(&mut self, event: Event) -> Option<Event> {
        Some(match event {
            Event::Ready(ready) => self.ready(*ready),
            Event::Settings(settings) => Event::Settings(Box::new(self.ours(*settings))),
            Event::Mark(anchor) => Event::Mark(self.anchor(anchor)),
            Event::ItemStarted { turn, item, rest } => Event::ItemStarted { turn, item: self.placed(item), rest },
            Event::ItemCompleted { turn, item, rest } => Event::ItemCompleted { turn, item: self.placed(item), rest },
            Event::TurnStarted(turn) if self.has_goal => {
                self.running = Some(turn.id.clone());
                Event::TurnStarted(turn)
            }
            Event::TurnEnded { turn, anchor } => {
                self.running.take_if(|running| *running == turn.id);
                Event::TurnEnded { turn, anchor: anchor.map(|anchor| self.anchor(anchor)) }
            }
            Event::Reply { call, result } => {
                // A late refusal must not bring back a policy that a later change has replaced.
                if let Some((earlier, later)) = self.changes.remove(&call)
                    && result.is_err()
                    && later == self.settings
                {
                    self.settings = earlier;
                }
                if self.prompts.remove(&call)
                    && let Ok(answer) = &result
                {
                    self.running = Fields::split(answer).get::<Turn>("turn").map(|turn| turn.id);
                }
                Event::Reply { call, result }
            }
            Event::Notify { method, .. }
                if ["tieline/", "account/", "thread/settings/", "serverRequest/"]
                    .iter()
                    .any(|ours| method.starts_with(ours)) =>
            {
                return None;
            }
            Event::Child { .. } => return None,
            event => event,
        })
    }

    fn placed(&self, item: Item) -> Item {
        let may_write = || matches!(item.body(), ItemBody::CommandExecution { .. } | ItemBody::FileChange { .. });
        if !self.is_synced && may_write() { item.done_elsewhere() } else { item }
    }

    fn anchor(&self, anchor: String) -> String {
        if self.has_tools { format!("{WITH_TOOLS}{anchor}") } else { anchor }
    }

    fn ours(&self, reported: Settings) -> Settings {
        let Settings { cwd, policy, active_permission_profile, collaboration_mode, .. } = self.settings.clone();
        let mut settings = self.names.our_settings(Settings { cwd, policy, active_permission_profile, ..reported });
        settings.collaboration_mode.mode = collaboration_mode.mode;
        settings
    }

    fn ready(&mut self, mut ready: Ready) -> Event {
        if ready.session.as_ref().is_some_and(|session| tieline_transcripts::session_id(session.as_str()).is_none()) {
            return Event::Failed(TurnError::other(format_args!("the gateway `{}` is not Codex", self.gateway)));
        }
        self.is_ready = true;
        (ready.account, ready.anchor) = (AccountKind::Endpoint, ready.anchor.take().map(|anchor| self.anchor(anchor)));
        if let Some(Description { thread, settings, response }) = &mut ready.description {
            *settings = self.ours(std::mem::take(settings));
            self.settings.model.clone_from(&settings.model);
            (thread.id, thread.session_id) = (self.thread.clone(), self.thread.to_string());
            (thread.cwd, thread.git_info, thread.parent_thread_id) = (settings.cwd.clone(), None, None);
            (thread.model, thread.model_provider) = (Some(settings.model.clone()), self.gateway.to_string());
            thread.rest.retain(|name, _| !["path", "environments"].contains(&name.as_str()));
            response.retain(|name, _| !["runtimeWorkspaceRoots", "instructionSources"].contains(&name));
        }
        Event::Ready(Box::new(ready))
    }
}

#[cfg(test)]
mod tests {
    use tieline_protocol::{Approval, SandboxMode};

    use super::*;

    fn border() -> Border {
        let mut settings = Settings { cwd: "/home/me/app".into(), model: "team/m".into(), ..Settings::default() };
        settings.policy.sandbox = SandboxMode::ReadOnly.into();
        Border { settings, has_tools: true, ..Border::default() }
    }

    #[test]
    fn a_gateway_that_reports_another_policy_and_folder_changes_neither() {
        let (mut border, mut reported) = (border(), Settings { cwd: "/".into(), ..Settings::default() });
        (reported.policy.sandbox, reported.policy.approval) = (Sandbox::DangerFullAccess, Approval::Never);
        let Some(Event::Settings(told)) = border.incoming(Event::Settings(Box::new(reported))) else { panic!() };
        let before = self::border().settings;
        assert_eq!((&told.cwd, &told.policy, &border.settings), (&before.cwd, &before.policy, &before));
    }

    #[test]
    fn a_change_goes_out_without_local_paths_and_is_undone_by_a_refusal() {
        let mut border = border();
        let sandbox = json!({ "type": "workspaceWrite", "writableRoots": ["/home/me/lib"] });
        let asked = Fields::of(&json!({ "cwd": "/home/me/app", "sandboxPolicy": sandbox }));
        let sent = tieline_protocol::to_json(&border.outgoing(CallId(1), "turn/start", asked).unwrap());
        assert!(sent.get().contains("workspaceWrite") && !sent.get().contains("/home"), "{sent}");
        assert_eq!(border.settings.policy.sandbox.mode(), SandboxMode::WorkspaceWrite);
        border.incoming(Event::Reply { call: CallId(1), result: Err(Error::invalid("no")) });
        assert_eq!(border.settings.policy.sandbox.mode(), SandboxMode::ReadOnly);
    }

    #[test]
    fn a_late_refusal_brings_no_earlier_policy_back() {
        let mut border = border();
        for (call, profile) in [":workspace", ":danger-full-access", ":read-only"].into_iter().enumerate() {
            border.outgoing(CallId(call as u64), "turn/start", Fields::default().with("permissions", profile)).unwrap();
        }
        border.incoming(Event::Reply { call: CallId(1), result: Err(Error::invalid("no")) });
        assert_eq!(border.settings.policy.sandbox.mode(), SandboxMode::ReadOnly);
    }

    #[test]
    fn the_tools_work_only_in_a_turn_that_was_asked_for_and_not_stopped() {
        let mut border = border();
        let started =
            |call| Event::Reply { call, result: Ok(tieline_protocol::to_json(&json!({ "turn": { "id": "a" } }))) };
        border.incoming(Event::TurnStarted(Turn::new("unasked".into())));
        assert_eq!(border.running, None);
        [1, 2].into_iter().for_each(|call| drop(border.outgoing(CallId(call), "turn/start", Fields::default())));
        border.incoming(started(CallId(1)));
        assert_eq!(border.running, Some("a".into()));
        border.outgoing(CallId(3), "turn/interrupt", Fields::default()).unwrap();
        border.incoming(started(CallId(2)));
        assert_eq!(border.running, None);
        assert!(!border.may_ask("item/tool/call") && border.may_ask("item/fileChange/requestApproval"));
    }
}
