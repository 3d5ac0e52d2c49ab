//! A stand-in for `claude` that writes the same kinds of line as the real one, as fast as a pipe takes them.
//! A prompt that is a number is answered with that many deltas, and any other with a few.
//! `2000 at 200/s` is answered at that pace, and in paragraphs.

use std::{
    io::{BufWriter, StdoutLock, Write, stdin, stdout},
    time::{Duration, Instant},
};

use anyhow::Result;
use testkit::{Value, json, pinned::CLAUDE_VERSION};
use uuid::Uuid;

const MODEL: &str = "claude-sonnet-5-6";
const CONTEXT_WINDOW: u64 = 1_000_000;

struct Session {
    id: String,
    output: BufWriter<StdoutLock<'static>>,
}

pub fn replay_claude(args: &[String]) -> Result<()> {
    if args.iter().any(|arg| arg == "--version") {
        println!("{CLAUDE_VERSION} (Claude Code)");
        return Ok(());
    }
    let words = Vec::from_iter(args.iter().flat_map(|arg| arg.splitn(2, '=')));
    let value_of = |flag| words.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].to_owned());
    let id = value_of("--session-id").or(value_of("--resume")).unwrap_or_else(new_id);
    let mut session = Session { id, output: BufWriter::with_capacity(1 << 16, stdout().lock()) };
    for line in stdin().lines() {
        let message: Value = serde_json::from_str(&line?)?;
        match message["type"].as_str() {
            Some("control_request") => session.answer_control(&message)?,
            Some("user") => session.play_turn(&message)?,
            _ => {}
        }
        session.output.flush()?;
    }
    Ok(())
}

impl Session {
    fn answer_control(&mut self, message: &Value) -> Result<()> {
        let answer = match message["request"]["subtype"].as_str() {
            Some("initialize") => json!({
                "commands": [], "agents": [], "output_style": "default", "available_output_styles": ["default"],
                "models": [{
                    "value": "sonnet", "resolvedModel": MODEL, "displayName": "Sonnet", "description": "A replay",
                    "supportsEffort": true, "supportedEffortLevels": ["low", "medium", "high", "xhigh", "max"],
                    "supportsAdaptiveThinking": true, "supportsAutoMode": true,
                }],
                "account": {"tokenSource": "none", "apiKeySource": "ANTHROPIC_API_KEY", "apiProvider": "firstParty"},
                "pid": std::process::id(), "claude_code_version": CLAUDE_VERSION, "current_permission_mode": "default",
                "sandbox_enabled": false, "session_state": "idle", "capabilities": [],
            }),
            Some("get_context_usage") => json!({"maxTokens": CONTEXT_WINDOW}),
            _ => json!({}),
        };
        let response = json!({"subtype": "success", "request_id": message["request_id"], "response": answer});
        Ok(writeln!(self.output, "{}", json!({"type": "control_response", "response": response}))?)
    }

    fn play_turn(&mut self, prompt: &Value) -> Result<()> {
        let command = prompt["uuid"].as_str().map_or_else(new_id, str::to_owned);
        let content = &prompt["message"]["content"];
        let text = content.as_array().and_then(|blocks| blocks.last()).map_or(content, |block| &block["text"]);
        let mut words = text.as_str().unwrap_or_default().trim_end_matches("/s").split(" at ");
        let mut number = || words.next()?.parse::<usize>().ok();
        let (deltas, rate) = (number().unwrap_or(20), number());
        let lifecycle = |state| json!({"type": "command_lifecycle", "command_uuid": command, "state": state});

        self.emit(lifecycle("queued"))?;
        self.emit(lifecycle("started"))?;
        self.emit(json!({
            "type": "system", "subtype": "init", "cwd": std::env::current_dir()?, "tools": [], "mcp_servers": [],
            "model": MODEL, "permissionMode": "default", "apiKeySource": "ANTHROPIC_API_KEY",
            "claude_code_version": CLAUDE_VERSION, "capabilities": ["msg_lifecycle_v1"],
        }))?;
        self.emit(
            json!({"type": "system", "subtype": "status", "status": "requesting", "user_message_uuids": [command]}),
        )?;
        self.emit(json!({
            "type": "user", "message": prompt["message"], "parent_tool_use_id": null, "uuid": command, "isReplay": true,
        }))?;
        let answer = self.stream_message(&command, deltas, rate)?;
        self.emit(json!({
            "type": "result", "subtype": "success", "is_error": false, "api_error_status": null, "result": answer,
            "stop_reason": "end_turn", "terminal_reason": "completed", "num_turns": 1, "duration_ms": 1,
            "duration_api_ms": 1, "total_cost_usd": 0.0, "permission_denials": [], "queued_turn_count": 0,
            "user_message_uuid": command, "user_message_uuids": [command],
            "usage": {
                "input_tokens": 100, "output_tokens": deltas, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
            },
            "modelUsage": {MODEL: {
                "inputTokens": 100, "outputTokens": deltas, "cacheReadInputTokens": 0, "cacheCreationInputTokens": 0,
                "costUSD": 0.0, "contextWindow": CONTEXT_WINDOW, "maxOutputTokens": 128_000,
            }},
        }))?;
        self.emit(lifecycle("completed"))
    }

    /// Streams the text `0 1 2 …`, and returns it.
    fn stream_message(&mut self, command: &str, deltas: usize, rate: Option<usize>) -> Result<String> {
        let id = format!("msg_{}", Uuid::new_v4().simple());
        let message = |content| {
            let usage = json!({"input_tokens": 100, "output_tokens": 1});
            json!({"id": id, "type": "message", "role": "assistant", "model": MODEL, "content": content, "usage": usage})
        };
        let event =
            |event| json!({"type": "stream_event", "event": event, "parent_tool_use_id": null, "api_message_id": id});

        self.emit(event(json!({"type": "message_start", "message": message(json!([]))})))?;
        self.emit(event(
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        ))?;
        // Spelled out, for speed and for the real order of the keys.
        let before = r#"{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":""#;
        let after = format!(
            r#""}}}},"session_id":"{}","parent_tool_use_id":null,"uuid":"{}","api_message_id":"{id}"}}"#,
            self.id,
            new_id()
        );
        let (mut text, start) = (String::new(), Instant::now());
        for (n, piece) in (0..deltas).map(|n| (n, format!("{n} "))) {
            if let Some(rate) = rate {
                if n % 60 == 59 {
                    writeln!(self.output, r"{before}\n\n{after}")?;
                    text += "\n\n";
                }
                self.output.flush()?;
                std::thread::sleep(Duration::from_secs_f64(n as f64 / rate as f64).saturating_sub(start.elapsed()));
            }
            writeln!(self.output, "{before}{piece}{after}")?;
            text += &piece;
        }
        self.emit(json!({
            "type": "assistant", "message": message(json!([{"type": "text", "text": text}])), "parent_tool_use_id": null,
            "user_message_uuid": command, "user_message_uuids": [command],
        }))?;
        self.emit(event(json!({"type": "content_block_stop", "index": 0})))?;
        let (delta, usage) = (json!({"stop_reason": "end_turn"}), json!({"output_tokens": deltas}));
        self.emit(event(json!({"type": "message_delta", "delta": delta, "usage": usage})))?;
        self.emit(event(json!({"type": "message_stop"})))?;
        Ok(text)
    }

    fn emit(&mut self, mut line: Value) -> Result<()> {
        line["session_id"] = self.id.as_str().into();
        if line.get("uuid").is_none() {
            line["uuid"] = new_id().into();
        }
        Ok(writeln!(self.output, "{line}")?)
    }
}

fn new_id() -> String {
    Uuid::new_v4().to_string()
}
