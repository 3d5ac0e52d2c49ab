//! Claude Code's requests: the policy answers most, and the user the rest.
//!
//! A subagent's are asked in the main thread too, which is the one that the user is looking at.

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};
use tieline_protocol::{Error, Fields, ItemId, ItemStatus, Json};
use tieline_transcripts::claude_tools::{NO_NAMESPACE, Tool, ToolCall, ToolEnd};

use super::{
    Translator,
    cards::{self, Answer, Card, Choice, Offer},
};
use crate::{
    AskId, Event, McpServer,
    claude::{
        client_tools,
        policy::{Action, NETWORK_TOOL, QUESTION_TOOL, Rules, Ruling, Verdict},
        wire::{self, McpMessage, Permission, Request, ToolUse},
    },
};

const PLAN_SHOWN: &str = "The user has been shown your plan, and will answer in their next message. Do not carry it \
    out, repeat it or call this tool again. End your turn now.";
const DECLINED: &str = "The user doesn't want to proceed with this tool use. Do not try to get around that.";
const SKILL_COMMAND: &str = "PreSkillShellCommand";
const UNANSWERED: &str = "Nobody is there to answer. Use your own judgment, and say what you assumed.";

#[derive(Default)]
pub struct Asks {
    open: BTreeMap<AskId, Pending>,
    count: u64,
}

struct Pending {
    request_id: String,
    subject: Subject,
}

enum Subject {
    /// `is_unheard` is a call whose result Claude Code does not pass on, as with a workflow's agents.
    Call {
        id: ItemId,
        offer: Offer,
        is_unheard: bool,
    },
    /// A command in a skill's text, which is no call and has no item.
    SkillCommand,
    Questions(Value),
    Form,
    /// A call of one of the client's tools, by its id in MCP.
    ClientTool {
        server: String,
        id: Value,
    },
}

impl Asks {
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }
}

fn allow() -> Value {
    json!({"behavior": "allow"})
}

fn deny(message: &str) -> Value {
    json!({"behavior": "deny", "message": message})
}

fn hook_decision(event: &str, decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": event, "permissionDecision": decision, "permissionDecisionReason": reason}})
}

impl Translator {
    pub(super) fn take_request(&mut self, id: String, request: Request) {
        let reply = match request {
            Request::HookCallback { input } if input.hook_event_name == "PostToolBatch" => {
                input.tool_calls.iter().for_each(|call| self.end_if_unshown(&call.tool_use_id, ItemStatus::Completed));
                Some(json!({}))
            }
            Request::HookCallback { input } if input.hook_event_name == SKILL_COMMAND => self.judge_skill(&id, *input),
            Request::HookCallback { input } => Some(self.judge(*input)),
            Request::CanUseTool(permission) => self.permit(&id, *permission),
            Request::Elicitation(form) if self.rules().asks_forms() && !self.is_interrupted() => {
                self.ask(&id, cards::form(form), Subject::Form);
                None
            }
            Request::Elicitation(form) => {
                self.notice(&format!(
                    "The MCP server {} asked for input, which was declined unasked.",
                    form.mcp_server_name
                ));
                Some(json!({"action": "decline"}))
            }
            Request::McpMessage { server_name, message } => self.call_client(&id, server_name, *message),
            Request::Unknown => return self.lines.push(wire::response(&id, Err("tieline does not know this request"))),
        };
        self.lines.extend(reply.map(|reply| wire::response(&id, Ok(reply))));
    }

    /// The reply, unless the client is asked for it.
    fn call_client(&mut self, request_id: &str, server: String, message: McpMessage) -> Option<Value> {
        let is_cancelled = |pending: &&Pending| matches!(&pending.subject, Subject::ClientTool { server: of, id } if *of == server && *id == message.params.request_id);
        if let Some(cancelled) = self.asks.open.values().find(is_cancelled).map(|pending| pending.request_id.clone()) {
            self.withdraw_ask(&cancelled);
        }
        if let Some(reply) = self.setup.client_tools.describe(&server, &message) {
            return Some(reply);
        }
        if self.is_interrupted() {
            return Some(client_tools::outcome(&message.id, Err(Error::invalid(DECLINED))));
        }
        let McpMessage { id, params, .. } = message;
        let params = json!({
            "callId": params.meta.tool_use_id, "namespace": (server != NO_NAMESPACE).then_some(&server),
            "tool": params.name, "arguments": params.arguments.unwrap_or_else(|| json!({})),
        });
        self.ask(request_id, Card { method: "item/tool/call", params }, Subject::ClientTool { server, id });
        None
    }

    fn action<'a>(&self, call: &'a ToolCall, real_path: Option<&'a Path>) -> Action<'a> {
        match &call.tool {
            _ if call.is_clients => Action::Delegated { asks_first: self.setup.client_tools.asks_first },
            Tool::Mcp { server, tool } if server == McpServer::NAME && self.setup.guarded_tools.contains(&&**tool) => {
                Action::Delegated { asks_first: true }
            }
            _ => Action::of(call, real_path, &self.setup.free_servers),
        }
    }

    fn rules(&self) -> Rules<'_> {
        Rules { settings: &self.setup.settings, confinement: &self.setup.confinement }
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_interrupted)
    }

    fn judge(&mut self, mut request: ToolUse) -> Value {
        let call = self.present_call(&mut request);
        self.start_if_unshown(request.agent_id.as_deref(), &call);
        let action = self.action(&call, request.inspection.real_path.as_deref());
        let (decision, reason) = match self.rules().verdict(action) {
            _ if request.agent_id.is_some() && !call.is_clients && matches!(action, Action::Delegated { .. }) => {
                ("deny", "A subagent cannot start or prompt chats.".to_owned())
            }
            Verdict::Allow => ("allow", String::new()),
            Verdict::Beyond(reason) if !self.rules().leaves_to_reviewer(action) => ("ask", reason),
            Verdict::Beyond(_) | Verdict::Defer => return json!({}),
        };
        hook_decision("PreToolUse", decision, &reason)
    }

    /// The reply, unless the user is asked for it. A skill allows its own commands, and Claude Code asks about none.
    fn judge_skill(&mut self, request_id: &str, request: ToolUse) -> Option<Value> {
        let call = ToolCall::new(&request.tool_use_id, "Bash", request.input, &self.cwd, &[]);
        let action = self.action(&call, None);
        let Verdict::Beyond(reason) = self.rules().verdict(action) else { return Some(json!({})) };
        match self.rules().ruling(action, &Permission::default()) {
            Ruling::Decline(reason) => Some(hook_decision(SKILL_COMMAND, "deny", &reason)),
            _ if self.is_interrupted() => Some(hook_decision(SKILL_COMMAND, "deny", DECLINED)),
            Ruling::Allow | Ruling::Ask => {
                let card = cards::approval(&call, &call.id, Some(reason), &Offer::default(), self.clock.now_ms);
                self.ask(request_id, card, Subject::SkillCommand);
                None
            }
        }
    }

    /// The reply, unless the user is asked for it.
    fn permit(&mut self, request_id: &str, mut request: Permission) -> Option<Value> {
        let call = self.present_call(&mut request.call);
        match &call.tool {
            _ if self.is_interrupted() => return Some(deny(DECLINED)),
            Tool::Plan { .. } => return Some(deny(PLAN_SHOWN)),
            _ if call.name != QUESTION_TOOL => {}
            _ if !self.rules().asks_questions() => return Some(deny(UNANSWERED)),
            _ => {
                self.ask(request_id, cards::questions(&call), Subject::Questions(call.input));
                return None;
            }
        }
        let action = self.action(&call, request.call.inspection.real_path.as_deref());
        let offer = Offer::of(&call, &request, self.setup.trusted);
        match self.rules().ruling(action, &request) {
            Ruling::Allow => Some(allow()),
            Ruling::Ask if offer.session_key.as_ref().is_some_and(|key| self.setup.allowed.contains(key)) => {
                Some(allow())
            }
            Ruling::Ask => {
                let reason = self.rules().verdict(action).into_reason().or(request.decision_reason);
                self.ask_about(request_id, call, request.call.agent_id.as_deref(), reason, offer);
                None
            }
            Ruling::Decline(reason) => {
                self.refuse(&call.id, &reason);
                // Only a command's or a tool's item has a place for the reason.
                if matches!(call.tool, Tool::Edit(_)) || call.name == NETWORK_TOOL {
                    self.notice(&format!("Declined: {}. {reason}", cards::title(&call)));
                }
                Some(deny(&reason))
            }
        }
    }

    fn ask_about(
        &mut self,
        request_id: &str,
        call: ToolCall,
        agent: Option<&str>,
        reason: Option<String>,
        offer: Offer,
    ) {
        let (id, now_ms) = (call.id.clone(), self.clock.now_ms);
        let is_unheard = self.lane(agent).is_none();
        let is_on_its_own = self.run.as_ref().is_none_or(|run| !run.is_running) && !is_unheard;
        self.open_turn();
        let mut item = id.clone();
        if call.name == NETWORK_TOOL {
            // Claude Code does not say which command it is.
            item = self
                .main
                .calls
                .iter()
                .rfind(|open| matches!(open.call.tool, Tool::Shell(_)))
                .map_or(item, |open| open.call.id.clone());
        } else if (is_on_its_own || matches!(call.tool, Tool::Edit(_))) && self.main.call(id.as_str()).is_none() {
            // An edit's card is drawn from its item.
            self.main.note(call.clone(), now_ms).into_iter().for_each(|copy| copy.is_copy = true);
            self.main.show(id.as_str());
        }
        self.ask(
            request_id,
            cards::approval(&call, &item, reason, &offer, now_ms),
            Subject::Call { id, offer, is_unheard },
        );
    }

    fn ask(&mut self, request_id: &str, card: Card, subject: Subject) {
        if self.asks.open.values().any(|pending| pending.request_id == request_id) {
            return;
        }
        self.open_turn();
        self.asks.count += 1;
        let (ask, turn) = (AskId(self.asks.count), Some(self.main.turn.clone()));
        self.asks.open.insert(ask, Pending { request_id: request_id.to_owned(), subject });
        self.main.events.push(Event::Ask {
            ask,
            method: card.method.to_owned(),
            turn,
            params: Fields::of(&card.params),
        });
    }

    /// An answer that is an error, or that cannot be read, declines.
    pub fn answer(&mut self, ask: AskId, result: Result<Json, Error>) {
        let Some(pending) = self.asks.open.remove(&ask) else { return };
        if let Subject::ClientTool { id, .. } = &pending.subject {
            self.lines.push(wire::response(&pending.request_id, Ok(client_tools::outcome(id, result))));
            return self.end_turn_if_over();
        }
        let answer: Answer = result.ok().and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default();
        let is_approval = matches!(pending.subject, Subject::Call { .. } | Subject::SkillCommand);
        let is_cancel = is_approval && answer.choice(&Offer::default()) == Choice::Cancel;
        if is_cancel {
            // The call must read as declined before the interrupt can end the turn, and Claude must not go on from it.
            let refusal = self.reply_to(pending, answer);
            self.interrupt();
            self.lines.push(refusal);
        } else {
            let reply = self.reply_to(pending, answer);
            self.lines.push(reply);
            self.end_turn_if_over();
        }
    }

    fn reply_to(&mut self, Pending { request_id, subject }: Pending, answer: Answer) -> bytes::Bytes {
        let reply = match subject {
            Subject::Call { id, offer, is_unheard } => self.decide(&id, answer.choice(&offer), offer, is_unheard),
            Subject::SkillCommand => match answer.choice(&Offer::default()) {
                Choice::Decline | Choice::Cancel => hook_decision(SKILL_COMMAND, "deny", DECLINED),
                Choice::Once | Choice::Session | Choice::Always => json!({}),
            },
            Subject::Questions(input) => match answer.answered(input) {
                Some(input) => json!({"behavior": "allow", "updatedInput": input}),
                None => deny(UNANSWERED),
            },
            Subject::Form => answer.into_form_reply(),
            Subject::ClientTool { id, .. } => {
                client_tools::outcome(&id, Err(Error::invalid("The call was cancelled.")))
            }
        };
        wire::response(&request_id, Ok(reply))
    }

    fn decide(&mut self, id: &ItemId, choice: Choice, offer: Offer, is_unheard: bool) -> Value {
        let mut reply = allow();
        match choice {
            Choice::Once => {}
            Choice::Session => {
                self.main.events.extend(offer.session_key.clone().map(Event::Allowed));
                self.setup.allowed.extend(offer.session_key);
            }
            Choice::Always => {
                offer
                    .rule
                    .iter()
                    .flat_map(|rule| &rule.rule_content)
                    .for_each(|pattern| self.setup.confinement.note_allowed(pattern));
                let update = json!({"type": "addRules", "rules": [offer.rule], "behavior": "allow", "destination": "localSettings"});
                reply["updatedPermissions"] = json!([update]);
            }
            Choice::Decline | Choice::Cancel => {
                self.refuse(id, "");
                reply = deny(DECLINED);
            }
        }
        if is_unheard {
            let status = if reply["behavior"] == "allow" { ItemStatus::Completed } else { ItemStatus::Declined };
            self.main.close(id.as_str(), &ToolEnd::saying(status, ""));
        }
        // The time that the user took is not the call's.
        let now_ms = self.clock.now_ms;
        self.lanes().filter_map(|lane| lane.call(id.as_str())).for_each(|open| open.started_ms = now_ms);
        reply
    }

    fn refuse(&mut self, id: &ItemId, reason: &str) {
        self.end_if_unshown(id.as_str(), ItemStatus::Declined);
        self.lanes().filter_map(|lane| lane.call(id.as_str())).for_each(|open| open.refusal = Some(reason.to_owned()));
    }

    pub(super) fn decline_asks(&mut self) {
        for (ask, pending) in std::mem::take(&mut self.asks.open) {
            self.main.events.push(Event::AskWithdrawn(ask));
            let reply = self.reply_to(pending, Answer::default());
            self.lines.push(reply);
        }
    }

    pub(super) fn withdraw_ask(&mut self, request_id: &str) {
        for (ask, pending) in self.asks.open.extract_if(.., |_, pending| pending.request_id == request_id) {
            self.main.events.push(Event::AskWithdrawn(ask));
            if let Subject::Call { id, is_unheard: true, .. } = pending.subject {
                self.main.abandon(id.as_str());
            }
        }
    }
}
