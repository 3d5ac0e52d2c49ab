//! The hub's requests to a person, as ACP's permission requests and forms.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    self as acp,
    PermissionOptionKind::{self, AllowAlways, AllowOnce, RejectOnce},
    ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tieline_protocol::{Error, ItemId, TurnId, one_line};
use tieline_transcripts::fenced;

use super::{Editor, tool_calls, updates};

type Answer = Result<Value, Error>;

/// The parameters of every kind of request.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ask {
    turn_id: Option<TurnId>,
    item_id: Option<ItemId>,
    reason: Option<String>,
    command: Option<String>,
    cwd: Option<PathBuf>,
    available_decisions: Option<Vec<Value>>,
    network_approval_context: Option<Connection>,
    grant_root: Option<PathBuf>,
    #[serde(alias = "additionalPermissions")]
    permissions: Option<Value>,
    questions: Vec<Question>,
    server_name: String,
    message: String,
    url: Option<String>,
    requested_schema: Option<Value>,
    #[serde(rename = "_meta")]
    about: Option<About>,
}

#[derive(Deserialize)]
struct Connection {
    host: String,
}

#[derive(Deserialize)]
struct About {
    tool_params: Option<Value>,
}

#[derive(Deserialize)]
struct Question {
    id: String,
    question: String,
    options: Option<Vec<Suggestion>>,
}

#[derive(Deserialize)]
struct Suggestion {
    label: String,
    description: String,
}

/// A button, and what it answers.
struct Reply(String, PermissionOptionKind, Value);

pub struct Asking {
    pub editor: Editor,
    pub session: acp::SessionId,
    /// The call that it is about, if that is known.
    pub call: Option<ToolCall>,
    /// Whether the editor has been told of that call, and will be told how it ends.
    pub is_shown: bool,
}

impl Ask {
    pub fn call_id(&self) -> Option<acp::ToolCallId> {
        Some(tool_calls::id_of(self.turn_id.as_ref()?, self.item_id.as_ref()?))
    }

    /// All that saying yes would allow.
    fn details(&self) -> Vec<ToolCallContent> {
        let data = |value: &Value| fenced(&revealed(&format!("{value:#}")));
        let details = [
            self.reason.as_deref().map(plain),
            self.command.as_ref().map(|command| fenced(&revealed(&tool_calls::bare(command)))),
            self.cwd.as_ref().map(|cwd| plain(&format!("In {}", cwd.display()))),
            self.grant_root
                .as_ref()
                .map(|root| plain(&format!("It also asks to write anywhere in {}", root.display()))),
            self.permissions.as_ref().map(data),
            self.url.as_deref().map(plain),
            self.about.as_ref().and_then(|about| about.tool_params.as_ref()).map(data),
        ];
        details.into_iter().flatten().map(ToolCallContent::from).collect()
    }

    fn decisions(&self) -> Vec<Reply> {
        let is_offered =
            |name: &str| self.available_decisions.as_ref().is_none_or(|all| all.iter().any(|one| one == name));
        let all = [
            ("Allow", AllowOnce, "accept"),
            ("Allow for this session", AllowAlways, "acceptForSession"),
            ("Decline", RejectOnce, "decline"),
        ];
        // Codex leaves `decline` off its list, but takes it.
        let offered = all.into_iter().filter(|(_, kind, decision)| *kind == RejectOnce || is_offered(decision));
        offered.map(|(label, kind, decision)| Reply(label.into(), kind, json!({"decision": decision}))).collect()
    }
}

impl Asking {
    /// An error leaves the request to the thread's other clients, and declines it if there are none.
    pub async fn answer(&self, method: &str, ask: Ask) -> Answer {
        let details = ask.details();
        let (title, kind, replies, unanswered) = match method {
            "item/commandExecution/requestApproval" => {
                let title = match &ask.network_approval_context {
                    Some(Connection { host }) => format!("Connect to {host}"),
                    None => revealed(&tool_calls::bare(ask.command.as_deref().unwrap_or("Run a command"))),
                };
                (title, ToolKind::Execute, ask.decisions(), json!({"decision": "cancel"}))
            }
            "item/fileChange/requestApproval" => {
                let title = self.call.as_ref().map_or("Make an edit that cannot be shown here", |call| &call.title);
                (title.to_owned(), ToolKind::Edit, ask.decisions(), json!({"decision": "cancel"}))
            }
            "item/permissions/requestApproval" => {
                let grant = |scope| json!({"permissions": ask.permissions, "scope": scope});
                let replies = vec![
                    Reply("Allow for this turn".into(), AllowOnce, grant("turn")),
                    Reply("Allow for this session".into(), AllowAlways, grant("session")),
                    Reply("Decline".into(), RejectOnce, json!({"permissions": {}})),
                ];
                ("Grant more access".to_owned(), ToolKind::Other, replies, json!({"permissions": {}}))
            }
            "mcpServer/elicitation/request" => {
                let title = format!("{}: {}", ask.server_name, ask.message);
                let has_fields = |schema: &&Value| {
                    schema.get("properties").and_then(Value::as_object).is_some_and(|all| !all.is_empty())
                };
                if let Some(schema) = ask.requested_schema.as_ref().filter(has_fields) {
                    return Ok(match self.form(title, schema).await? {
                        Some(content) => json!({"action": "accept", "content": content}),
                        None => json!({"action": "decline"}),
                    });
                }
                let replies = vec![
                    Reply(
                        "Allow".into(),
                        AllowOnce,
                        json!({"action": "accept", "content": ask.url.is_none().then(Map::new)}),
                    ),
                    Reply("Decline".into(), RejectOnce, json!({"action": "decline"})),
                ];
                (title, ToolKind::Other, replies, json!({"action": "cancel"}))
            }
            "item/tool/requestUserInput" => return self.questions(ask.questions).await,
            _ => return Err(Error::unsupported(method)),
        };
        Ok(self.choose(&title, kind, details, replies).await?.unwrap_or(unanswered))
    }

    async fn questions(&self, questions: Vec<Question>) -> Answer {
        let mut answers = Map::new();
        for Question { id, question, options } in questions {
            let options = options.unwrap_or_default();
            let answer = if options.is_empty() {
                let schema =
                    json!({"type": "object", "properties": {"answer": {"type": "string", "title": "Your answer"}}});
                self.form(question, &schema).await?.and_then(|mut content| content.remove("answer"))
            } else {
                let details =
                    options.iter().map(|option| format!("**{}**: {}", option.label, option.description).into());
                let replies = options.iter().map(|option| Reply(option.label.clone(), AllowOnce, json!(option.label)));
                let replies = replies.chain([Reply("Skip".into(), RejectOnce, Value::Null)]).collect();
                let details = [question.clone().into()].into_iter().chain(details).collect();
                let Some(chosen) = self.choose(&question, ToolKind::Other, details, replies).await? else { break };
                Some(chosen).filter(|chosen| !chosen.is_null())
            };
            answers.extend(answer.map(|answer| (id, json!({"answers": [answer]}))));
        }
        Ok(json!({"answers": answers}))
    }

    /// `None` if the editor cancels.
    async fn choose(
        &self,
        title: &str,
        kind: ToolKind,
        mut content: Vec<ToolCallContent>,
        replies: Vec<Reply>,
    ) -> Result<Option<Value>, Error> {
        let title = one_line(title, tool_calls::TITLE_CHARS);
        let call =
            self.call.clone().unwrap_or_else(|| ToolCall::new(ItemId::generate().to_string(), &title).kind(kind));
        if !self.is_shown {
            self.editor.show(&self.session, acp::SessionUpdate::ToolCall(call.clone()));
        }
        let mut waiting = Waiting { asking: self, id: call.tool_call_id.clone(), is_allowed: false };
        content.extend(call.content);
        let fields =
            ToolCallUpdateFields::new().title(title).kind(kind).status(ToolCallStatus::Pending).content(content);
        let fields = fields.locations(call.locations).raw_input(call.raw_input);
        let options = replies.iter().enumerate();
        let options =
            options.map(|(index, Reply(label, kind, _))| acp::PermissionOption::new(index.to_string(), label, *kind));
        let asked = acp::ToolCallUpdate::new(call.tool_call_id, fields);
        let request = acp::RequestPermissionRequest::new(self.session.clone(), asked, options.collect());
        let response = self.editor.connection.send_request(request).block_task().await.map_err(Error::failed)?;
        let acp::RequestPermissionOutcome::Selected(chosen) = response.outcome else { return Ok(None) };
        let reply = chosen.option_id.to_string().parse().ok().and_then(|index| replies.into_iter().nth(index));
        let Reply(_, kind, answer) =
            reply.ok_or_else(|| Error::invalid("the editor chose an option that it was not offered"))?;
        waiting.is_allowed = kind != RejectOnce;
        Ok(Some(answer))
    }

    /// `None` if the user does not fill it in.
    async fn form(&self, message: String, schema: &Value) -> Result<Option<Map<String, Value>>, Error> {
        if !self.editor.shows_forms {
            let notice = format!("This editor shows no forms, so only another client can answer: {message}");
            self.editor.show(&self.session, updates::notice(self.editor.shows_notices, &notice));
            return Err(Error::invalid("this editor shows no forms"));
        }
        let schema = acp::ElicitationSchema::deserialize(schema).map_err(Error::invalid)?;
        let form = acp::ElicitationFormMode::new(acp::ElicitationSessionScope::new(self.session.clone()), schema);
        let request = self.editor.connection.send_request(acp::CreateElicitationRequest::new(form, message));
        Ok(match request.block_task().await.map_err(Error::failed)?.action {
            acp::ElicitationAction::Accept(filled) => {
                Some(filled.content.into_iter().flatten().map(|(name, value)| (name, json!(value))).collect())
            }
            _ => None,
        })
    }
}

/// Takes a call out of its pending state, also when the request is withdrawn.
struct Waiting<'a> {
    asking: &'a Asking,
    id: acp::ToolCallId,
    is_allowed: bool,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let status = match (self.asking.is_shown, self.is_allowed) {
            (true, true) => ToolCallStatus::InProgress,
            // The call's own item tells how it ends.
            (true, false) => return,
            (false, true) => ToolCallStatus::Completed,
            (false, false) => ToolCallStatus::Failed,
        };
        let update = updates::update(self.id.clone(), ToolCallUpdateFields::new().status(status));
        self.asking.editor.show(&self.asking.session, update);
    }
}

/// Spells out what could hide part of a command: characters that do not show or that reorder it, and long blanks.
fn revealed(text: &str) -> String {
    let signs = Vec::from_iter(text.chars());
    let mut shown = String::new();
    for run in signs.chunk_by(|one, next| one.is_whitespace() && next.is_whitespace()) {
        if run.len() > 60 || run.iter().filter(|&&sign| sign == '\n').count() > 2 {
            shown += &format!("\n⟨{} blanks⟩\n", run.len());
            continue;
        }
        for &sign in run {
            match sign {
                '\n' | '\t' | '\\' | '\'' | '"' => shown.push(sign),
                _ => shown.extend(sign.escape_debug()),
            }
        }
    }
    shown
}

/// One line in which Markdown finds nothing, so that a model's words cannot pass for the command.
fn plain(text: &str) -> String {
    let line = revealed(&one_line(text, usize::MAX));
    line.chars().flat_map(|sign| "\\`*_~[]<>#".contains(sign).then_some('\\').into_iter().chain([sign])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_a_command_hides_and_a_reason_stays_text() {
        let command = format!("echo 'é'\u{202e}\u{e0041}{}; rm x", " ".repeat(99));
        assert_eq!(revealed(&command), "echo 'é'\\u{202e}\\u{e0041}\n⟨99 blanks⟩\n; rm x");
        assert_eq!(plain("Run\n```\nls"), r"Run \`\`\` ls");
    }
}
