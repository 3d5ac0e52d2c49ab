//! The vocabulary of scripts.

use std::{path::Path, sync::Arc};

use serde_json::{Value, json};

use super::{Gate, Request};

/// The model's answer to one request. Join blocks with [`and`](Self::and): `think("Hm.").and(bash("ls"))`.
#[derive(Clone)]
pub struct Reply(Kind);

#[derive(Clone)]
enum Kind {
    Fixed(Answer),
    Computed(Arc<dyn Fn(&Request) -> Reply + Send + Sync>),
}

#[derive(Clone)]
pub(super) enum Answer {
    Message(Message),
    Refusal(Refusal),
}

#[derive(Clone)]
pub(super) struct Refusal {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone)]
pub(super) struct Message {
    /// Passed before the first block.
    pub gate: Option<Gate>,
    pub blocks: Vec<Block>,
    pub ending: Ending,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone)]
pub(super) struct Block {
    pub content: Content,
    /// Overrides how the content is divided into deltas.
    split: Option<usize>,
    /// Each gate with the number of deltas that go before it.
    pub gates: Vec<(usize, Gate)>,
}

#[derive(Clone)]
pub(super) enum Content {
    Text(Vec<String>),
    Thinking(String),
    Tool { claude: Call, codex: Call },
}

#[derive(Clone)]
pub(super) struct Call {
    pub namespace: Option<String>,
    pub name: String,
    pub input: Value,
}

#[derive(Clone)]
pub(super) enum Ending {
    Complete,
    Incomplete,
    Failed { code: String, message: String },
    Cut,
}

/// Text in one delta.
pub fn say(text: impl Into<String>) -> Reply {
    stream([text])
}

/// Text with one delta per piece.
pub fn stream(pieces: impl IntoIterator<Item = impl Into<String>>) -> Reply {
    Reply::of(Content::Text(pieces.into_iter().map(Into::into).collect()))
}

/// The text `0 1 2 …` in `count` deltas. [`Reply::text`] gives the whole of it.
pub fn deltas(count: usize) -> Reply {
    stream((0..count).map(|n| format!("{n} ")))
}

/// Claude's thinking, or Codex's reasoning summary.
pub fn think(text: impl Into<String>) -> Reply {
    Reply::of(Content::Thinking(text.into()))
}

/// Sends no block until the gate is released: `hold(&gate).and(say("Late."))`.
pub fn hold(gate: &Gate) -> Reply {
    Reply::of_message(Some(gate.clone()), Vec::new())
}

/// A call to any tool.
pub fn tool(name: &str, input: Value) -> Reply {
    either(Call::new(name, input.clone()), Call::new(name, input))
}

/// A call to a tool in one of Codex's namespaces. Claude has none, and calls `NAMESPACE__NAME`.
pub fn namespaced_tool(namespace: &str, name: &str, input: Value) -> Reply {
    let claude = Call::new(&format!("{namespace}__{name}"), input.clone());
    either(claude, Call { namespace: Some(namespace.to_owned()), ..Call::new(name, input) })
}

pub fn mcp_tool(server: &str, name: &str, input: Value) -> Reply {
    namespaced_tool(&format!("mcp__{server}"), name, input)
}

/// A call to the agent's shell tool.
pub fn bash(command: impl AsRef<str>) -> Reply {
    let command = command.as_ref();
    either(Call::new("Bash", json!({"command": command})), Call::exec(command))
}

/// Claude's `Read`, or `cat` under Codex.
pub fn read(path: impl AsRef<Path>) -> Reply {
    let path = path.as_ref().to_string_lossy();
    let quoted = shlex::try_quote(&path).expect("a path holds no NUL");
    either(Call::new("Read", json!({"file_path": path})), Call::exec(&format!("cat {quoted}")))
}

/// Claude's `Write`, or a patch that adds the file under Codex.
pub fn write(path: impl AsRef<Path>, content: &str) -> Reply {
    let path = path.as_ref();
    let hunks = format!("*** Add File: {}\n{}", path.display(), marked('+', content));
    either(Call::new("Write", json!({"file_path": path, "content": content})), Call::patch(&hunks))
}

/// Claude's `Edit`, or a patch under Codex, for which `old` must be whole lines.
pub fn edit(path: impl AsRef<Path>, old: &str, new: &str) -> Reply {
    let path = path.as_ref();
    let hunks = format!("*** Update File: {}\n@@\n{}{}", path.display(), marked('-', old), marked('+', new));
    either(Call::new("Edit", json!({"file_path": path, "old_string": old, "new_string": new})), Call::patch(&hunks))
}

/// Codex's patch tool. `hunks` is what stands between `*** Begin Patch` and `*** End Patch`.
pub fn apply_patch(hunks: &str) -> Reply {
    either(Call::patch(hunks), Call::patch(hunks))
}

/// An HTTP error in place of a stream, with a body that both vendors' clients understand.
pub fn http_error(status: u16, message: &str) -> Reply {
    let kind = match status {
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body = json!({"type": "error", "error": {"type": kind, "message": message}}).to_string();
    Reply(Kind::Fixed(Answer::Refusal(Refusal { status, headers: Vec::new(), body })))
}

/// A reply that is worked out from the request.
pub fn computed(reply: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Reply {
    Reply(Kind::Computed(Arc::new(reply)))
}

fn either(claude: Call, codex: Call) -> Reply {
    Reply::of(Content::Tool { claude, codex })
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}

impl Reply {
    /// Adds the blocks of `next` to this reply, which then ends as `next` does.
    pub fn and(mut self, mut next: Reply) -> Self {
        let (message, next) = (self.message(), next.message());
        assert!(next.gate.is_none(), "`hold` opens a reply; use `held` further in");
        message.blocks.append(&mut next.blocks);
        message.ending = next.ending.clone();
        self
    }

    /// Streams the last block (text, thinking or a tool's input) in `count` deltas.
    pub fn in_pieces(mut self, count: usize) -> Self {
        self.last_block().split = Some(count);
        self
    }

    /// Waits at `gate` after the last block's last delta, with that block still open.
    pub fn held(self, gate: &Gate) -> Self {
        self.held_after(usize::MAX, gate)
    }

    /// Waits at `gate` after `deltas` deltas of the last block.
    pub fn held_after(mut self, deltas: usize, gate: &Gate) -> Self {
        self.last_block().gates.push((deltas, gate.clone()));
        self
    }

    pub fn usage(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        let message = self.message();
        (message.input_tokens, message.output_tokens) = (input_tokens, output_tokens);
        self
    }

    /// Closes the stream after the last delta, with no final event.
    pub fn cut(self) -> Self {
        self.ending(Ending::Cut)
    }

    /// Ends after the last delta with `response.failed`, or Anthropic's `error` event.
    pub fn failed(self, code: &str, message: &str) -> Self {
        self.ending(Ending::Failed { code: code.to_owned(), message: message.to_owned() })
    }

    /// Runs out of output tokens: `response.incomplete`, or Anthropic's stop reason `max_tokens`.
    pub fn incomplete(self) -> Self {
        self.ending(Ending::Incomplete)
    }

    /// Adds a header to an [`http_error`].
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.refusal().headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Replaces the body of an [`http_error`] with JSON or text.
    pub fn body(mut self, body: impl ToString) -> Self {
        self.refusal().body = body.to_string();
        self
    }

    /// All that this reply says as text.
    pub fn text(&self) -> String {
        let blocks = std::mem::take(&mut self.clone().message().blocks);
        let said = blocks.into_iter().filter_map(|block| match block.content {
            Content::Text(pieces) => Some(pieces.concat()),
            Content::Thinking(_) | Content::Tool { .. } => None,
        });
        said.collect()
    }

    pub(super) fn answer(self, request: &Request) -> Answer {
        match self.0 {
            Kind::Fixed(answer) => answer,
            Kind::Computed(compute) => compute(request).answer(request),
        }
    }

    fn of(content: Content) -> Self {
        Self::of_message(None, vec![Block { content, split: None, gates: Vec::new() }])
    }

    fn of_message(gate: Option<Gate>, blocks: Vec<Block>) -> Self {
        let message = Message { gate, blocks, ending: Ending::Complete, input_tokens: 100, output_tokens: 10 };
        Self(Kind::Fixed(Answer::Message(message)))
    }

    fn ending(mut self, ending: Ending) -> Self {
        self.message().ending = ending;
        self
    }

    fn last_block(&mut self) -> &mut Block {
        self.message().blocks.last_mut().expect("the reply has no block yet")
    }

    fn message(&mut self) -> &mut Message {
        match &mut self.0 {
            Kind::Fixed(Answer::Message(message)) => message,
            _ => panic!("an HTTP error or a computed reply has no blocks"),
        }
    }

    fn refusal(&mut self) -> &mut Refusal {
        match &mut self.0 {
            Kind::Fixed(Answer::Refusal(refusal)) => refusal,
            _ => panic!("only an `http_error` has headers and a body"),
        }
    }
}

impl Message {
    /// Whether the stream breaks off inside the block at `index`.
    pub(super) fn breaks_in(&self, index: usize) -> bool {
        index + 1 == self.blocks.len() && matches!(self.ending, Ending::Cut | Ending::Failed { .. })
    }
}

impl Block {
    /// Divides `whole`, this block's content as one wire spells it, into deltas.
    pub(super) fn pieces<'a>(&'a self, whole: &'a str) -> Vec<&'a str> {
        match (self.split, &self.content) {
            (Some(count), _) => {
                let cut = |n: usize| whole.floor_char_boundary(whole.len() * n / count);
                (0..count).map(|n| &whole[cut(n)..cut(n + 1)]).collect()
            }
            (None, Content::Text(pieces)) => pieces.iter().map(String::as_str).collect(),
            (None, _) => vec![whole],
        }
    }
}

impl Call {
    fn new(name: &str, input: Value) -> Self {
        Self { namespace: None, name: name.to_owned(), input }
    }

    fn exec(command: &str) -> Self {
        Self::new("exec_command", json!({"cmd": command}))
    }

    /// Codex turns this heredoc into a file change, whichever tools the model was offered.
    fn patch(hunks: &str) -> Self {
        let hunks = hunks.trim_end_matches('\n');
        Self::exec(&format!("apply_patch <<'EOF'\n*** Begin Patch\n{hunks}\n*** End Patch\nEOF"))
    }
}
