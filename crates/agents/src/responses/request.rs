//! The body of one request.

use std::path::Path;

use base64::Engine;
use serde_json::{Value, json};
use tieline_protocol::{ErrorKind, Settings, TurnError, UserInput};
use tieline_transcripts::{Handoff, Role};

use crate::{Open, Prompt};

const MAX_IMAGE_BYTES: u64 = 20 << 20;

/// The conversation so far. Roles alternate, as many local models' templates demand.
#[derive(Default)]
pub struct Input(Vec<Entry>);

enum Entry {
    User(Vec<Value>),
    Assistant(String),
}

impl Input {
    pub fn of(handoff: &Handoff, model: &str) -> Self {
        let mut input = Self::default();
        // A chat that is whole and all the model's own needs no remarks, which small models tend to imitate.
        let is_plain = !handoff.abridged && handoff.models.iter().all(|other| other == model);
        for passage in &handoff.passages {
            match passage.role {
                Role::User => input.add_text(&passage.text),
                Role::Assistant => input.add_answer(&passage.text),
                Role::Note if is_plain => {}
                Role::Tool | Role::Note => input.add_text(&passage.tagged()),
            }
        }
        input
    }

    fn add_part(&mut self, part: Value) {
        match self.0.last_mut() {
            Some(Entry::User(parts)) => parts.push(part),
            _ => self.0.push(Entry::User(vec![part])),
        }
    }

    fn add_text(&mut self, text: &str) {
        self.add_part(json!({ "type": "input_text", "text": text }));
    }

    fn add_image(&mut self, url: &str) {
        self.add_part(json!({ "type": "input_image", "image_url": url, "detail": "auto" }));
    }

    pub fn add_answer(&mut self, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(Entry::Assistant(earlier)) => *earlier += &format!("\n\n{text}"),
            _ => self.0.push(Entry::Assistant(text.to_owned())),
        }
    }

    pub async fn add_prompt(&mut self, prompt: &Prompt, cwd: &Path) -> Result<(), TurnError> {
        prompt.context.iter().for_each(|text| self.add_text(text));
        for part in &prompt.input {
            match part {
                UserInput::Image { url: Some(url) } => self.add_image(url),
                UserInput::LocalImage { path } => self.add_image(&data_url(&cwd.join(path)).await?),
                part => self.add_text(&UserInput::describe(std::slice::from_ref(part))),
            }
        }
        if !matches!(self.0.last(), Some(Entry::User(_))) {
            self.add_text("Carry on.");
        }
        Ok(())
    }

    /// A lone prompt is sent as it is.
    fn as_string(&self) -> Result<String, TurnError> {
        let no_images = || {
            TurnError::new(ErrorKind::BadRequest, "an endpoint with `string_input` cannot take an image; leave it out")
        };
        let passage = |entry: &Entry| match entry {
            Entry::User(parts) => {
                let texts: Option<Vec<&str>> = parts.iter().map(|part| part["text"].as_str()).collect();
                let speaker = if self.0.len() > 1 { "User:\n" } else { "" };
                Ok(format!("{speaker}{}", texts.ok_or_else(no_images)?.join("\n\n")))
            }
            Entry::Assistant(text) => Ok(format!("Assistant:\n{text}")),
        };
        Ok(self.0.iter().map(passage).collect::<Result<Vec<_>, _>>()?.join("\n\n"))
    }

    pub fn body(&self, open: &Open, settings: &Settings, as_string: bool) -> Result<Value, TurnError> {
        let message = |entry: &Entry| match entry {
            Entry::User(parts) => json!({ "type": "message", "role": "user", "content": parts }),
            Entry::Assistant(text) => json!({ "type": "message", "role": "assistant", "content": text }),
        };
        let model = settings.model.split_once('/').map_or(&*settings.model, |(_, model)| model);
        let input: Value = if as_string { self.as_string()?.into() } else { self.0.iter().map(message).collect() };
        let mut body = json!({ "model": model, "input": input, "stream": true, "store": false });
        let instructions = ["baseInstructions", "developerInstructions"].map(|name| open.params.get::<String>(name));
        if instructions.iter().any(Option::is_some) {
            body["instructions"] = instructions.into_iter().flatten().collect::<Vec<_>>().join("\n\n").into();
        }
        if let Some(schema) = &open.output_schema {
            body["text"] = json!({ "format": { "type": "json_schema", "name": "answer", "schema": schema } });
        }
        Ok(body)
    }
}

pub async fn data_url(path: &Path) -> Result<String, TurnError> {
    let refuse = |cause: &dyn std::fmt::Display| {
        TurnError::new(ErrorKind::BadRequest, format_args!("cannot send the image {}: {cause}", path.display()))
    };
    let metadata = tokio::fs::metadata(path).await.map_err(|cause| refuse(&cause))?;
    if !metadata.is_file() || metadata.len() > MAX_IMAGE_BYTES {
        return Err(refuse(&format_args!("it must be a file of at most {} MiB", MAX_IMAGE_BYTES >> 20)));
    }
    let bytes = tokio::fs::read(path).await.map_err(|cause| refuse(&cause))?;
    let format = match bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => "png",
        [0xff, 0xd8, ..] => "jpeg",
        [b'G', b'I', b'F', ..] => "gif",
        [b'R', b'I', b'F', b'F', ..] => "webp",
        _ => return Err(refuse(&"it is not PNG, JPEG, GIF or WebP")),
    };
    Ok(format!("data:image/{format};base64,{}", base64::engine::general_purpose::STANDARD.encode(bytes)))
}
