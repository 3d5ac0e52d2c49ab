//! A user's message as Claude's content blocks. Images and skills are read here, so such a message is made off
//! the runtime.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tieline_protocol::UserInput;
use tieline_transcripts::Handoff;

use super::instructions::read_start;
use crate::Prompt;

const MAX_IMAGE_BYTES: u64 = 32 << 20;

#[derive(Debug, Default)]
pub struct Content {
    pub blocks: Vec<Value>,
    /// What could not be given to Claude.
    pub notices: Vec<String>,
    /// What goes ahead as a message of its own. A command that needs no model would drop it.
    pub preamble: Vec<Value>,
    /// Why Claude Code must not be given it.
    pub refusal: Option<String>,
    is_command: bool,
}

impl Content {
    pub fn compact() -> Self {
        Self { blocks: vec![text_block("/compact")], is_command: true, ..Self::default() }
    }

    pub fn prepend(&mut self, handoff: &Handoff) {
        let blocks = if self.is_command { &mut self.preamble } else { &mut self.blocks };
        blocks.insert(0, text_block(&handoff.to_text()));
    }

    /// Whether [`Content::of`] may have more to do than copy text.
    pub fn is_slow(prompt: &Prompt) -> bool {
        prompt.input.iter().any(|part| !matches!(part, UserInput::Text { text, .. } if !text.contains("[$")))
    }

    /// `commands` are the names that Claude Code runs as slash commands.
    pub fn of(prompt: &Prompt, cwd: &Path, commands: &[String]) -> Self {
        let (mut content, mut texts, mut skills) = (Self::default(), Vec::new(), Vec::new());
        for part in &prompt.input {
            match part {
                UserInput::Text { text, .. } => texts.push(without_skill_links(text, &mut skills)),
                UserInput::Image { url } => {
                    content.add_image(url.as_deref().ok_or("it has no URL".to_owned()).and_then(linked_image))
                }
                UserInput::LocalImage { path } => content.add_image(local_image(&cwd.join(path))),
                UserInput::Skill { name, path } => skills.push((name.clone(), path.clone())),
                UserInput::Mention { path, .. } => texts.push(format!("@{path}")),
                UserInput::Unknown => {
                    content.notices.push("Claude cannot take one of the message's attachments.".to_owned())
                }
            }
        }
        let mut text = texts.join("\n");
        skills.sort_by_key(|(name, _)| text.find(&format!("${name}")));
        skills.dedup_by(|(a, _), (b, _)| a == b);
        for (name, path) in skills {
            if commands.contains(&name) && !is_command(&text) {
                let arguments = text.trim_start().strip_prefix(&format!("${name}")).unwrap_or(&text);
                text = format!("/{name} {}", arguments.trim_start()).trim_end().to_owned();
            } else if let Some(skill) = read_start(&path).filter(|_| path.extension().is_some_and(|kind| kind == "md"))
            {
                let path = path.display();
                content
                    .blocks
                    .push(text_block(&format!("The user picked the skill `{name}`, from {path}:\n\n{skill}")));
            }
        }
        let context = prompt.context.iter().filter(|text| !text.trim().is_empty()).map(|text| text_block(text));
        let message = Some(text_block(&text)).filter(|_| !text.trim().is_empty());
        // Claude Code looks for a command in the last block alone, and takes the rest of that block as its arguments.
        content.is_command = is_command(&text);
        content.refusal = refusal(&text);
        if content.is_command {
            content.blocks.extend(context.chain(message));
        } else {
            content.blocks.extend(message.into_iter().chain(context));
        }
        if content.blocks.is_empty() {
            content.blocks.push(text_block("Continue from where you left off."));
        }
        content
    }

    fn add_image(&mut self, source: Result<Value, String>) {
        match source {
            Ok(source) => self.blocks.push(json!({"type": "image", "source": source})),
            Err(cause) => {
                self.blocks.push(text_block(&format!("[An image could not be attached: {cause}]")));
                self.notices.push(format!("Claude was not given an image: {cause}."));
            }
        }
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn is_command(text: &str) -> bool {
    text.starts_with('/')
}

/// After one of these, turns would run with another model or effort than the thread shows and records.
fn refusal(text: &str) -> Option<String> {
    let setting = text.strip_prefix('/')?.split(char::is_whitespace).next()?;
    ["model", "effort"]
        .contains(&setting)
        .then(|| format!("`/{setting}` in a message cannot change the thread's {setting}; choose it in your client"))
}

/// Turns each `[$name](path)`, which is how the Codex App sends a picked skill, into `$name`.
fn without_skill_links(text: &str, skills: &mut Vec<(String, PathBuf)>) -> String {
    let mut pieces = text.split("[$");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let link = piece.split_once("](").and_then(|(name, rest)| Some((name, rest.split_once(".md)")?)));
        match link.filter(|(name, (path, _))| !name.contains(char::is_whitespace) && path.starts_with('/')) {
            Some((name, (path, rest))) => {
                skills.push((name.to_owned(), format!("{path}.md").into()));
                plain.extend(["$", name, rest]);
            }
            None => plain.extend(["[$", piece]),
        }
    }
    plain
}

fn linked_image(url: &str) -> Result<Value, String> {
    match url.strip_prefix("data:").map(|rest| rest.split_once(";base64,")) {
        None => Ok(json!({"type": "url", "url": url})),
        Some(data) => encoded_image(&data.and_then(|(_, data)| BASE64_STANDARD.decode(data).ok()).unwrap_or_default()),
    }
}

fn local_image(path: &Path) -> Result<Value, String> {
    let read = || match path.metadata().map_err(|cause| cause.to_string())? {
        file if !file.is_file() => Err("it is not a file".to_owned()),
        file if file.len() > MAX_IMAGE_BYTES => Err(format!("it is over {} MiB", MAX_IMAGE_BYTES >> 20)),
        _ => encoded_image(&std::fs::read(path).map_err(|cause| cause.to_string())?),
    };
    read().map_err(|cause| format!("{}: {cause}", path.display()))
}

/// The API refuses an image whose stated type is not its true one, and then every later turn that carries it.
fn encoded_image(bytes: &[u8]) -> Result<Value, String> {
    let media_type = match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xFF, 0xD8, ..] => "image/jpeg",
        [b'G', b'I', b'F', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return Err("it is not a PNG, JPEG, GIF or WebP image".to_owned()),
    };
    Ok(json!({"type": "base64", "media_type": media_type, "data": BASE64_STANDARD.encode(bytes)}))
}
