//! A message that another thread or a handoff sends as `toolOutput`, which clients draw as the user's.

use serde::Deserialize;
use tieline_agents::Prompt;
use tieline_protocol::{Error, Fields, Item, ItemId, UserInput};
use tieline_transcripts::as_data;

use crate::{Result, app::without_heartbeat};

#[derive(Deserialize)]
struct ToolOutput {
    name: String,
    output: Body,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a text or a list of parts")]
enum Body {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Default, Deserialize)]
struct Part {
    text: Option<String>,
    image_url: Option<String>,
}

/// Adds it to `prompt`, and gives the item that shows it.
pub fn take(mut given: Fields, prompt: &mut Prompt) -> Result<Item> {
    let ToolOutput { name, output } = given.parse()?;
    let parts = match output {
        Body::Text(text) => vec![Part { text: Some(text), ..Part::default() }],
        Body::Parts(parts) => parts,
    };
    let text = Vec::from_iter(parts.iter().filter_map(|part| part.text.as_deref())).join("\n");
    prompt.context.push(format!(
        "The user's client passes this on, from its tool:\n{}",
        as_data(&name, &without_heartbeat(&text))
    ));
    prompt
        .input
        .extend(parts.into_iter().filter_map(|part| part.image_url).map(|url| UserInput::Image { url: Some(url) }));
    given.retain(|name, _| ["name", "namespace", "output"].contains(&name));
    let item = given.with("type", "functionCallOutput").with("id", ItemId::generate());
    serde_json::value::to_raw_value(&item).and_then(Item::from_json).map_err(Error::failed)
}
