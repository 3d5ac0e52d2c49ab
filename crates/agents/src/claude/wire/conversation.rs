//! Messages, results and what they cost.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::Tokens;
use tieline_transcripts::claude_tools::{Block, Content};

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    MessageStart {
        #[serde(default)]
        message: Body,
    },
    ContentBlockStart {
        content_block: Block,
    },
    ContentBlockDelta {
        delta: OwnedPiece,
    },
    MessageDelta {
        #[serde(default)]
        usage: Usage,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Deserialize)]
pub struct OwnedPiece {
    #[serde(default, alias = "thinking", alias = "partial_json")]
    pub text: String,
}

/// A whole message, of the main agent or of the subagent `agent_id`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Said {
    pub uuid: String,
    pub message: Body,
    pub agent_id: Option<String>,
    pub parent_tool_use_id: Option<String>,
    /// The kind of API error that the text describes. Such a message is not the model's.
    pub error: Option<String>,
    #[serde(rename = "isReplay")]
    pub is_replay: bool,
    pub tool_use_result: Value,
    pub tool_result_meta: Vec<ResultMeta>,
}

impl Said {
    pub fn is_subagents(&self) -> bool {
        self.agent_id.is_some() || self.parent_tool_use_id.is_some()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Body {
    pub content: Content,
    pub usage: Usage,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ResultMeta {
    pub id: String,
    /// Who turned the call down, where that was not the user.
    pub refused_by: Option<String>,
    /// Starts with `stopped` for a call that an interrupt cut short.
    pub call_ended: String,
}

/// The API's figures for one request, or Claude Code's running total for one model.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(alias = "inputTokens")]
    input_tokens: u64,
    #[serde(alias = "outputTokens")]
    output_tokens: u64,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: u64,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: u64,
    #[serde(rename = "thinkingTokens")]
    thinking_tokens: u64,
}

impl Usage {
    /// A request's closing figures repeat some of its opening ones and leave out others.
    pub fn updated(self, later: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.max(later.input_tokens),
            output_tokens: self.output_tokens.max(later.output_tokens),
            cache_read_input_tokens: self.cache_read_input_tokens.max(later.cache_read_input_tokens),
            cache_creation_input_tokens: self.cache_creation_input_tokens.max(later.cache_creation_input_tokens),
            thinking_tokens: self.thinking_tokens.max(later.thinking_tokens),
        }
    }

    pub fn tokens(self) -> Tokens {
        let input_tokens = self
            .input_tokens
            .saturating_add(self.cache_read_input_tokens)
            .saturating_add(self.cache_creation_input_tokens);
        Tokens {
            total_tokens: input_tokens.saturating_add(self.output_tokens),
            input_tokens,
            cached_input_tokens: self.cache_read_input_tokens,
            cache_write_input_tokens: self.cache_creation_input_tokens,
            output_tokens: self.output_tokens,
            reasoning_output_tokens: self.thinking_tokens,
        }
    }
}

/// All that a session has spent, by model. A resumed session counts on from where it was.
#[derive(Debug, Default, Deserialize)]
pub struct ModelUsage(BTreeMap<String, Usage>);

impl ModelUsage {
    pub fn total(&self) -> Tokens {
        let mut total = Tokens::default();
        self.0.values().for_each(|usage| total += usage.tokens());
        total
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// An API error has this set under the subtype `success`.
    pub is_error: bool,
    pub result: String,
    pub errors: Vec<String>,
    pub api_error_status: Option<u16>,
    pub terminal_reason: String,
    pub startup_failure_reason: Option<String>,
    pub structured_output: Option<Value>,
    #[serde(rename = "modelUsage")]
    pub model_usage: ModelUsage,
}
