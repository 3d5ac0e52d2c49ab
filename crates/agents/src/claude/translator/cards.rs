//! The requests that Codex clients draw as cards, and their answers.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_protocol::{CommandAction, ItemId};
use tieline_transcripts::{
    claude_tools::{Tool, ToolCall, read},
    shell::simple_commands,
};

use crate::claude::{
    policy::{NETWORK_TOOL, is_for_a_person},
    wire::{Elicitation, Permission, Rule},
};

const ELICITATION: &str = "mcpServer/elicitation/request";

pub struct Card {
    pub method: &'static str,
    pub params: Value,
}

/// What a card offers besides yes and no.
#[derive(Default)]
pub struct Offer {
    /// Names the calls that "allow for this session" covers.
    pub session_key: Option<String>,
    /// What "always allow" saves.
    pub rule: Option<Rule>,
    /// The start of the commands that `rule` covers.
    prefix: Option<Vec<String>>,
}

impl Offer {
    /// An untrusted folder's saved rules are not read, so none is offered there.
    pub fn of(call: &ToolCall, request: &Permission, trusted: bool) -> Self {
        let session_key = match &call.tool {
            _ if is_for_a_person(request) => return Self::default(),
            Tool::Edit(_) => match &request.call.inspection.real_path {
                Some(file) => json!(["Edit", file.to_string_lossy()]),
                None => return Self::default(),
            },
            Tool::Shell(shell) => json!([call.name, shell.command, call.cwd, shell.unsandboxed, shell.allowed_domains]),
            Tool::Mcp { .. } => json!([call.name]),
            _ => json!([call.name, call.input]),
        };
        let allows = request
            .permission_suggestions
            .iter()
            .filter(|offer| offer.r#type == "addRules" && offer.behavior == "allow");
        let rules: Vec<_> =
            allows.flat_map(|offer| &offer.rules).filter(|_| trusted && !request.suppress_always_allow_rule).collect();
        let (rule, prefix) = match (&call.tool, &rules[..]) {
            (Tool::Shell(shell), [rule])
                if simple_commands(&shell.command).is_some_and(|commands| commands.len() == 1) =>
            {
                let pattern = rule.rule_content.as_deref().filter(|pattern| !pattern.contains('\n'));
                let prefix =
                    pattern.and_then(|pattern| shlex::split(pattern.trim_end_matches(" *").trim_end_matches(":*")));
                (prefix.as_ref().map(|_| (*rule).clone()), prefix)
            }
            (Tool::Mcp { .. }, [_, ..]) => (Some(Rule { tool_name: call.name.clone(), rule_content: None }), None),
            _ => (None, None),
        };
        Self { session_key: Some(session_key.to_string()), rule, prefix }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Connection {
    host: String,
}

/// The call as one line, with all that it would run.
pub fn title(call: &ToolCall) -> String {
    let touches = match &call.tool {
        Tool::Shell(shell) => return shell.command.clone(),
        Tool::Explore { title, .. } => return title.clone(),
        _ if call.name == NETWORK_TOOL => return format!("Connect to {}", read::<Connection>(&call.input).host),
        Tool::Edit(edit) => edit.file_path.display().to_string(),
        Tool::WebSearch { query: text } | Tool::WebFetch { url: text } => text.clone(),
        _ => call.input.to_string(),
    };
    format!("{} {touches}", call.name)
}

pub fn approval(call: &ToolCall, item: &ItemId, reason: Option<String>, offer: &Offer, now_ms: i64) -> Card {
    let mut params = json!({"itemId": item, "reason": reason, "startedAtMs": now_ms});
    let reads = match &call.tool {
        Tool::Edit(_) => return Card { method: "item/fileChange/requestApproval", params },
        Tool::Mcp { server, tool } => {
            let persist = [offer.session_key.as_ref().map(|_| "session"), offer.rule.as_ref().map(|_| "always")];
            let meta = json!({
                "codex_approval_kind": "mcp_tool_call", "persist": Vec::from_iter(persist.into_iter().flatten()),
                "reason": reason, "tool_params": call.input,
            });
            let message = format!("Allow the {server} MCP server to run tool \"{tool}\"?");
            let schema = json!({"type": "object", "properties": {}});
            let params = json!({"serverName": server, "mode": "form", "message": message, "requestedSchema": schema, "_meta": meta});
            return Card { method: ELICITATION, params };
        }
        Tool::Shell(shell) => shell.reads.as_deref().unwrap_or_default(),
        Tool::Explore { action, .. } => std::slice::from_ref(action),
        _ => &[],
    };
    let command = title(call);
    // Clients show the actions in place of the command, so one that is only a part of it would hide the rest.
    let action = match reads {
        [
            action @ (CommandAction::Read { command: part, .. }
            | CommandAction::ListFiles { command: part, .. }
            | CommandAction::Search { command: part, .. }),
        ] if *part == command => action.clone(),
        _ => CommandAction::Unknown { command: command.clone() },
    };
    let similar =
        offer.prefix.as_ref().map(|prefix| json!({"acceptWithExecpolicyAmendment": {"execpolicy_amendment": prefix}}));
    let for_session = offer.session_key.as_ref().map(|_| json!("acceptForSession"));
    // Claude Code never asks about a host twice.
    let once = Some(json!("accept")).filter(|_| call.name != NETWORK_TOOL || for_session.is_none());
    let decisions = [once, for_session, similar, Some(json!("decline")), Some(json!("cancel"))];
    params["availableDecisions"] = decisions.into_iter().flatten().collect();
    params["proposedExecpolicyAmendment"] = json!(offer.prefix);
    params["commandActions"] = json!([action]);
    (params["command"], params["cwd"]) = (command.into(), json!(call.cwd));
    if call.name == NETWORK_TOOL {
        params["approvalId"] = json!(call.id);
        params["networkApprovalContext"] = json!({"host": read::<Connection>(&call.input).host, "protocol": "https"});
    }
    Card { method: "item/commandExecution/requestApproval", params }
}

pub fn reviewed_action(call: &ToolCall) -> Value {
    match &call.tool {
        Tool::Edit(edit) => json!({"type": "applyPatch", "cwd": call.cwd, "files": [call.cwd.join(&edit.file_path)]}),
        Tool::Mcp { server, tool } => json!({"type": "mcpToolCall", "server": server, "toolName": tool}),
        _ => json!({"type": "command", "source": "shell", "command": title(call), "cwd": call.cwd}),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Questions {
    questions: Vec<Question>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Question {
    question: String,
    header: String,
    options: Vec<Suggested>,
}

#[derive(Default, Deserialize, serde::Serialize)]
#[serde(default)]
struct Suggested {
    label: String,
    description: String,
}

fn question_id(index: usize) -> String {
    format!("question_{}", index + 1)
}

pub fn questions(call: &ToolCall) -> Card {
    let questions = read::<Questions>(&call.input).questions.into_iter().enumerate().map(|(index, Question { question, header, options })| {
        json!({"id": question_id(index), "header": header, "question": question, "options": options, "isOther": true, "isSecret": false})
    });
    Card {
        method: "item/tool/requestUserInput",
        params: json!({"itemId": call.id, "isBlocking": true, "questions": Vec::from_iter(questions)}),
    }
}

pub fn form(form: Elicitation) -> Card {
    let mut params = match form.url {
        Some(url) => json!({"mode": "url", "url": url, "elicitationId": form.elicitation_id}),
        None => {
            json!({"mode": "form", "requestedSchema": form.requested_schema.unwrap_or(json!({"type": "object", "properties": {}}))})
        }
    };
    (params["serverName"], params["message"]) = (form.mcp_server_name.into(), form.message.into());
    Card { method: ELICITATION, params }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Once,
    Session,
    Always,
    Decline,
    Cancel,
}

/// The answer to any of the cards.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    #[serde(alias = "action")]
    decision: Decision,
    content: Option<Value>,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
    answers: BTreeMap<String, Answers>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Decision {
    Accept,
    AcceptForSession,
    AcceptWithExecpolicyAmendment {
        execpolicy_amendment: Vec<String>,
    },
    #[default]
    Decline,
    Cancel,
}

#[derive(Deserialize)]
struct Meta {
    persist: Option<String>,
}

#[derive(Deserialize)]
struct Answers {
    answers: Vec<String>,
}

impl Answer {
    /// A lasting choice that the card did not offer counts for this call alone.
    pub fn choice(&self, offer: &Offer) -> Choice {
        match (&self.decision, self.meta.as_ref().and_then(|meta| meta.persist.as_deref())) {
            (Decision::AcceptWithExecpolicyAmendment { execpolicy_amendment: prefix }, _)
                if offer.prefix.as_ref() == Some(prefix) =>
            {
                Choice::Always
            }
            (Decision::Accept, Some("always")) if offer.rule.is_some() => Choice::Always,
            (Decision::Accept, Some("session")) | (Decision::AcceptForSession, _) => Choice::Session,
            (Decision::Accept | Decision::AcceptWithExecpolicyAmendment { .. }, _) => Choice::Once,
            (Decision::Decline, _) => Choice::Decline,
            (Decision::Cancel, _) => Choice::Cancel,
        }
    }

    /// The question tool's input with the user's answers in it, if there are any.
    pub fn answered(self, mut input: Value) -> Option<Value> {
        let answers = read::<Questions>(&input).questions.into_iter().enumerate().filter_map(|(index, question)| {
            let given = self.answers.get(&question_id(index)).filter(|given| !given.answers.is_empty())?;
            Some((question.question, given.answers.join(", ")))
        });
        let answers = Some(BTreeMap::from_iter(answers)).filter(|answers| !answers.is_empty())?;
        input.as_object_mut()?.insert("answers".to_owned(), json!(answers));
        Some(input)
    }

    pub fn into_form_reply(self) -> Value {
        match self.decision {
            Decision::Accept => json!({"action": "accept", "content": self.content.unwrap_or(json!({}))}),
            Decision::Cancel => json!({"action": "cancel"}),
            _ => json!({"action": "decline"}),
        }
    }
}
