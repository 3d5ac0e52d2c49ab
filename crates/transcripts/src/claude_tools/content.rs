//! The content of a message, as Anthropic's API has it.

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Content {
    Blocks(Vec<Block>),
    Text(String),
}

impl Default for Content {
    fn default() -> Self {
        Self::Blocks(Vec::new())
    }
}

impl Content {
    pub fn into_blocks(self) -> Vec<Block> {
        match self {
            Self::Blocks(blocks) => blocks,
            Self::Text(text) => vec![Block::Text { text }],
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        #[serde(default)]
        text: String,
    },
    Thinking {
        #[serde(default)]
        thinking: String,
    },
    Image {
        #[serde(default)]
        source: ImageSource,
    },
    ToolUse {
        id: String,
        name: String,
        #[serde(default)]
        input: Value,
    },
    ToolResult {
        tool_use_id: String,
        #[serde(default)]
        content: Content,
        #[serde(default)]
        is_error: bool,
    },
    #[serde(other)]
    Unknown,
}

impl Block {
    pub fn text_of(blocks: &[Self]) -> String {
        let texts =
            blocks.iter().filter_map(|block| if let Self::Text { text } = block { Some(&**text) } else { None });
        texts.collect::<Vec<_>>().join("\n")
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ImageSource {
    pub media_type: String,
    pub data: String,
}
