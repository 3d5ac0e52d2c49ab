//! A job's requests to a person, in the form of a question that any front can show.

use serde::Deserialize;
use tieline_protocol::{Error, Fields, ItemId, Json, Question, to_json};

use super::tally::Tally;
use crate::thread::field;

pub struct Asked {
    pub question: Question,
    /// Those that the agent asks for, if that is what it does.
    permissions: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    item_id: ItemId,
    command: Option<String>,
    reason: Option<String>,
    message: Option<String>,
    questions: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    question: String,
}

pub fn closed() -> Error {
    Error::invalid("that approval is no longer open; `tieline status` shows what the job is waiting for")
}

impl Asked {
    pub fn new(id: i64, method: &str, fields: &Fields, tally: &Tally) -> Self {
        let Params { item_id, command, reason, message, questions } = fields.parse().unwrap_or_default();
        let permissions = fields.get::<Json>("permissions").filter(|_| method == "item/permissions/requestApproval");
        // A command is shown whole, because a person allows all of it.
        let action = match (&command, &permissions) {
            (Some(command), _) => Some(format!("run: {command}")),
            (None, Some(permissions)) => Some(format!("have these permissions: {permissions}")),
            (None, None) => tally.open_item(&item_id).map(str::to_owned),
        };
        let action = action.filter(|_| method.ends_with("/requestApproval"));
        let is_approval = action.is_some();
        let asks = action.map(|action| format!("It wants to {action}"));
        let lines =
            asks.into_iter().chain(reason).chain(message).chain(questions.into_iter().map(|part| part.question));
        Self { question: Question { id, text: Vec::from_iter(lines).join("\n"), is_approval }, permissions }
    }

    /// The answer to an approval. A yes is for this once.
    pub fn answer(&self, allow: bool) -> Json {
        to_json(&match &self.permissions {
            Some(permissions) if allow => field("permissions", permissions),
            Some(_) => field("permissions", Fields::default()),
            None => field("decision", if allow { "accept" } else { "decline" }),
        })
    }
}
