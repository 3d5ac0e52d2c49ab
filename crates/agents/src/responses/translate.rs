//! Turns one response's stream into events.

use serde::Deserialize;
use tieline_protocol::{ErrorKind, Item, ItemBody, ItemId, Stream, TokenUsage, Tokens, TurnId};

use super::problem::Problem;
use crate::Event;

/// Feed it the data of every server-sent event, in order, and then call [`Translator::finish`].
pub struct Translator {
    turn: TurnId,
    /// Makes item ids unique among the responses of a turn.
    prefix: String,
    context_window: u64,
    open: Option<Open>,
    /// How many items have been started.
    items: usize,
    /// All the messages so far.
    answer: String,
    ending: Option<Result<(), Failure>>,
}

#[derive(Debug, PartialEq)]
pub struct Failure {
    pub kind: ErrorKind,
    /// What the endpoint did, to follow its name.
    pub what: String,
}

struct Open {
    id: ItemId,
    stream: Stream,
    text: String,
}

/// Servers differ in what they leave out, so nearly all of it is optional.
#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    r#type: String,
    delta: Option<String>,
    item: Option<Output>,
    response: Option<Response>,
    error: Option<Problem>,
}

#[derive(Default, Deserialize)]
struct Response {
    status: Option<String>,
    output: Option<Vec<Output>>,
    usage: Option<Usage>,
    error: Option<Problem>,
    incomplete_details: Option<Problem>,
}

#[derive(Deserialize)]
struct Output {
    r#type: String,
    content: Option<Vec<Part>>,
}

#[derive(Deserialize)]
struct Part {
    #[serde(alias = "refusal")]
    text: Option<String>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Translator {
    pub fn new(turn: TurnId, prefix: String, context_window: u64) -> Self {
        Self { turn, prefix, context_window, open: None, items: 0, answer: String::new(), ending: None }
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    pub fn translate(&mut self, data: &str, events: &mut Vec<Event>) {
        let Some(message) = serde_json::from_str::<Message>(data).ok().filter(|_| !self.has_ended()) else { return };
        let delta = message.delta.as_deref().unwrap_or_default();
        match message.r#type.strip_prefix("response.").unwrap_or(&message.r#type) {
            "output_text.delta" | "refusal.delta" => self.stream(Stream::Message, delta, events),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => self.stream(Stream::Summary(0), delta, events),
            "reasoning_summary_part.added" if self.open.is_some() => self.stream(Stream::Summary(0), "\n\n", events),
            "output_item.done" => message.item.into_iter().for_each(|item| self.complete(&item, events)),
            kind @ ("completed" | "incomplete" | "failed") => {
                self.end(kind, message.response.unwrap_or_default(), events);
            }
            "error" => self.ending = Some(Err(Failure::of("failed", &Problem::in_body(data.as_bytes())))),
            "" if let Some(problem) = &message.error => self.ending = Some(Err(Failure::of("failed", problem))),
            _ => {}
        }
    }

    /// For a server that does not stream, and sends the response alone.
    pub fn translate_whole(&mut self, body: &[u8], events: &mut Vec<Event>) {
        match serde_json::from_slice::<Response>(body) {
            Ok(response) if response.error.is_some() => self.end("failed", response, events),
            Ok(response) if response.output.is_some() => self.end("completed", response, events),
            _ => {
                let what = "does not answer as the Responses API does; check its base_url".to_owned();
                self.ending = Some(Err(Failure { kind: ErrorKind::Other, what }));
            }
        }
    }

    fn stream(&mut self, stream: Stream, text: &str, events: &mut Vec<Event>) {
        if text.is_empty() {
            return;
        }
        if self.open.as_ref().is_some_and(|open| open.stream != stream) {
            self.close(events);
        }
        let open = self.open.get_or_insert_with(|| {
            self.items += 1;
            let open = Open { id: format!("{}-{}", self.prefix, self.items).into(), stream, text: String::new() };
            events.push(Event::item_started(&self.turn, open.item()));
            open
        });
        open.text += text;
        Event::push_delta(events, &self.turn, &open.id, stream, text);
    }

    /// Adds what of a finished message was not streamed.
    fn complete(&mut self, output: &Output, events: &mut Vec<Event>) {
        let streamed = self.open.as_ref().filter(|open| open.stream == Stream::Message).map(|open| &open.text);
        if output.r#type == "message" {
            let text: String = output.content.iter().flatten().filter_map(|part| part.text.as_deref()).collect();
            let missing = match streamed {
                Some(streamed) => text.strip_prefix(streamed.as_str()),
                None => Some(text.as_str()).filter(|text| !self.answer.ends_with(text)),
            };
            self.stream(Stream::Message, missing.unwrap_or_default(), events);
        } else if streamed.is_some() {
            // Some servers finish the reasoning only after the answer has begun.
            return;
        }
        self.close(events);
    }

    fn close(&mut self, events: &mut Vec<Event>) {
        let Some(open) = self.open.take() else { return };
        if open.stream == Stream::Message {
            self.answer += &open.text;
        }
        events.push(Event::item_completed(&self.turn, open.item()));
    }

    fn end(&mut self, kind: &str, response: Response, events: &mut Vec<Event>) {
        if self.answer.is_empty() {
            response.output.iter().flatten().for_each(|output| self.complete(output, events));
        }
        self.close(events);
        if let Some(last) = response.usage.map(Usage::tokens) {
            let usage = TokenUsage { last, model_context_window: Some(self.context_window), ..TokenUsage::default() };
            events.push(Event::Usage { turn: self.turn.clone(), spent: last, usage });
        }
        // Some servers send `response.completed` however the response has ended.
        let status = response.status.as_deref().filter(|status| ["incomplete", "failed", "cancelled"].contains(status));
        self.ending = Some(match status.unwrap_or(kind) {
            "completed" => Ok(()),
            "incomplete" => Err(Failure::of("stopped early", &response.incomplete_details.unwrap_or_default())),
            _ => Err(Failure::of("failed", &response.error.unwrap_or_default())),
        });
    }

    /// Closes what is open. Gives the answer, if the stream reached a good end.
    pub fn finish(mut self, events: &mut Vec<Event>) -> Result<String, Failure> {
        self.close(events);
        let cut = || Failure {
            kind: ErrorKind::ResponseStreamDisconnected { http_status_code: None },
            what: "closed its stream before the answer was complete; try again".to_owned(),
        };
        self.ending.unwrap_or_else(|| Err(cut())).map(|()| self.answer)
    }
}

impl Open {
    fn item(&self) -> Item {
        let text = self.text.clone();
        let body = match self.stream {
            Stream::Message => ItemBody::AgentMessage { text, phase: None },
            _ => ItemBody::Reasoning {
                summary: Vec::from_iter(Some(text).filter(|text| !text.is_empty())),
                content: Vec::new(),
            },
        };
        Item::new(self.id.clone(), &body)
    }
}

impl Failure {
    fn of(what: &str, problem: &Problem) -> Self {
        let what = format!("{what}: {}{}", problem.reason(), problem.remedy());
        Self { kind: problem.kind().unwrap_or(ErrorKind::Other), what }
    }
}

impl Usage {
    fn tokens(self) -> Tokens {
        let (input_tokens, output_tokens) = (self.input_tokens.unwrap_or(0), self.output_tokens.unwrap_or(0));
        Tokens {
            total_tokens: input_tokens.saturating_add(output_tokens),
            input_tokens,
            output_tokens,
            cached_input_tokens: self.input_tokens_details.and_then(|details| details.cached_tokens).unwrap_or(0),
            reasoning_output_tokens: self
                .output_tokens_details
                .and_then(|details| details.reasoning_tokens)
                .unwrap_or(0),
            ..Tokens::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn message(text: &str) -> Value {
        json!({ "type": "message", "content": [{ "type": "output_text", "text": text }] })
    }

    fn play(stream: &[Value]) -> Result<String, Failure> {
        crate::responses::stage::outcome(stream.iter().map(Value::to_string))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_answer_comes_once_however_much_of_it_was_streamed(
            pieces in prop::collection::vec("\\PC{1,5}", 1..8), streamed in 0..8usize, done: bool, cut: prop::sample::Index,
        ) {
            let whole = pieces.concat();
            let mut stream = vec![json!({ "type": "response.reasoning_text.delta", "delta": "hm" }), json!({ "type": "new" })];
            stream.extend(pieces.iter().take(streamed).map(|piece| json!({ "type": "response.output_text.delta", "delta": piece })));
            stream.extend(done.then(|| json!({ "type": "response.output_item.done", "item": message(&whole) })));
            stream.push(json!({ "type": "response.completed", "response": { "output": [message(&whole)], "usage": null } }));

            prop_assert_eq!(play(&stream), Ok(whole));
            prop_assert!(play(&stream[..cut.index(stream.len())]).is_err());
        }

        #[test]
        fn items_open_and_close_in_turn_whatever_the_order_of_events(steps in prop::collection::vec((0..6usize, "[ab]{0,2}"), 0..30)) {
            let kinds = ["output_text.delta", "reasoning_text.delta", "reasoning_summary_part.added", "output_item.done", "failed", "completed"];
            let event = |(kind, text): &(usize, String)| json!({ "type": format!("response.{}", kinds[*kind]), "delta": text, "item": message(text) });
            let ending = steps.iter().find(|(kind, _)| *kind >= 4).map(|(kind, _)| kinds[*kind]);

            prop_assert_eq!(play(&steps.iter().map(event).collect::<Vec<_>>()).is_ok(), ending == Some("completed"));
        }
    }
}
