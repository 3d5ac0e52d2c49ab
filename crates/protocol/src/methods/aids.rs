//! Explanations of a turn's commands, and dictation.

use serde::{Deserialize, Serialize};

use super::{Empty, method};
use crate::{ItemId, ThreadId, TurnId};

/// Asks a model once for each turn that has ended. Later calls get the same answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExplainParams {
    pub thread: ThreadId,
    pub turn: TurnId,
}
method!("tieline/turn/explain": ExplainParams => Explanation);

/// All but the commands is a model's words, and none of it is ever run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub summary: String,
    pub steps: Vec<ExplainedStep>,
    pub illustrative_result: String,
    /// How many later commands it does not cover.
    pub left_out: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExplainedStep {
    pub item: ItemId,
    pub command: String,
    pub explanation: String,
    pub effects: Vec<String>,
    pub illustrative_state: String,
    pub illustrative_output: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct VoiceReadParams {}
method!("tieline/voice/read": VoiceReadParams => VoiceSettings);

/// `[voice]` in `config.toml`. It has no `Debug`, because of the token.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VoiceSettings {
    /// An OpenAI-compatible server. With none, speech goes to Codex Realtime.
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub language: Option<String>,
    /// Never read back. Null keeps the saved one, and the empty text removes it.
    pub token: Option<String>,
    #[serde(default)]
    pub has_token: bool,
}
method!("tieline/voice/save": VoiceSettings => Empty);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TranscribeParams {
    /// One utterance of at most a minute, in base64: 24,000 little-endian samples of 16 bits a second.
    pub audio: String,
}
method!("tieline/voice/transcribe": TranscribeParams => Transcription);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transcription {
    pub text: String,
}
