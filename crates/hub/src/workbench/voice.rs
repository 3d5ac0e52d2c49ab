//! Speech to text, one utterance at a time. No audio is stored.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use tieline_agents::Context;
use tieline_config::{Config, Home, Voice};
use tieline_protocol::{
    Error, Fields, Thread,
    methods::{Empty, TranscribeParams, Transcription, VoiceSettings},
};
use tokio::time::timeout;

use crate::{
    Result,
    client::Client,
    hub::Hub,
    local::{Heard, LocalClient},
    methods::replace_token,
    side_turn,
    thread::field,
};

const SAMPLE_RATE: u32 = 24_000;
const BYTES_PER_SECOND: usize = 2 * SAMPLE_RATE as usize;
const MAX_SECONDS: usize = 60;
/// It only puts the thread on Codex, since no turn runs there.
const CODEX_MODEL: &str = "gpt-realtime";
const REALTIME_LIMIT: Duration = Duration::from_secs(45);
/// The service may cut an utterance at a pause, and answer for each part. A longer one gets longer for that.
const LATER_PART_TIME: Duration = Duration::from_millis(700);

pub fn read(home: &Home) -> Result<VoiceSettings> {
    let Voice { base_url, model, language, saved_token, .. } = Config::load(home)?.voice;
    Ok(VoiceSettings { base_url, model, language, token: None, has_token: saved_token.is_some() })
}

pub async fn save(context: &Context, mut settings: VoiceSettings) -> Result<Empty> {
    for text in [&mut settings.base_url, &mut settings.model, &mut settings.language] {
        *text = text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
    }
    let earlier = Config::load(&context.home)?.voice.endpoint();
    replace_token(context, Voice::NAME, earlier, settings.base_url.as_deref(), settings.token.as_deref()).await?;
    Config::save_voice(&context.home, &settings)?;
    Ok(Empty {})
}

pub async fn transcribe(
    hub: &Arc<Hub>,
    client: &Client,
    TranscribeParams { audio }: TranscribeParams,
) -> Result<Transcription> {
    let unfit = || Error::invalid(format_args!("audio: send up to {MAX_SECONDS} seconds of 16-bit samples, in base64"));
    let samples = (audio.len() / 4 * 3 <= MAX_SECONDS * BYTES_PER_SECOND).then(|| BASE64_STANDARD.decode(audio).ok());
    let samples =
        samples.flatten().filter(|samples| !samples.is_empty() && samples.len() % 2 == 0).ok_or_else(unfit)?;
    let voice = Config::load(&hub.home)?.voice;
    let text = match voice.base_url {
        Some(_) => tieline_agents::transcribe(&voice, &client.context.environment, &wav(&samples)).await?,
        None => {
            let silent = |_| Error::failed("Codex Realtime gave no text; try again, or set a server under Settings");
            timeout(REALTIME_LIMIT, by_codex(hub, client, samples)).await.map_err(silent)??
        }
    };
    Ok(Transcription { text: text.trim().to_owned() })
}

fn wav(samples: &[u8]) -> Vec<u8> {
    let number = |value: usize| (value as u32).to_le_bytes();
    let (one_channel_of_integers, two_bytes_of_16_bits) = ([1, 0, 1, 0], [2, 0, 16, 0]);
    let format =
        [one_channel_of_integers, SAMPLE_RATE.to_le_bytes(), number(BYTES_PER_SECOND), two_bytes_of_16_bits].concat();
    let chunk = |name: &[u8], body: &[u8]| [name, &number(body.len()), body].concat();
    chunk(b"RIFF", &[&b"WAVE"[..], &chunk(b"fmt ", &format), &chunk(b"data", samples)].concat())
}

/// In a hidden thread, and a kind of session that only transcribes, so that speech can start no turn.
async fn by_codex(hub: &Arc<Hub>, client: &Client, mut samples: Vec<u8>) -> Result<String> {
    let mut codex = LocalClient::new(hub, client.context.clone());
    let start = side_turn::hidden_thread(Some(CODEX_MODEL), &client.context.cwd)
        .with("config", field("realtime.type", "transcription"));
    let started = codex.call("thread/start", start).await?;
    let thread = field("threadId", Fields::split(&started).get::<Thread>("thread").unwrap_or_default().id);
    let options = thread.clone().with("outputModality", "text").with("clientManagedHandoffs", true);
    codex.call("thread/realtime/start", options.with("includeStartupContext", false)).await?;
    let later_part_time = LATER_PART_TIME + Duration::from_millis(200) * (samples.len() / BYTES_PER_SECOND) as u32;
    // The service waits for silence before it answers.
    samples.resize(samples.len() + BYTES_PER_SECOND, 0);

    let (mut parts, mut is_awaited) = (Vec::new(), true);
    loop {
        let heard = if is_awaited { Ok(codex.next().await) } else { timeout(later_part_time, codex.next()).await };
        let Ok(heard) = heard else { break };
        let Heard { method, params, .. } = heard.ok_or_else(|| Error::failed("the hub is stopping; say it again"))?;
        let text = |name| params.get::<String>(name).unwrap_or_default();
        match method.strip_prefix("thread/realtime/") {
            Some("started") => {
                for second in samples.chunks(BYTES_PER_SECOND) {
                    let audio = field("data", BASE64_STANDARD.encode(second))
                        .with("sampleRate", SAMPLE_RATE)
                        .with("numChannels", 1);
                    codex.call("thread/realtime/appendAudio", thread.clone().with("audio", audio)).await?;
                }
            }
            Some("transcript/delta") if text("role") == "user" => is_awaited = true,
            Some("transcript/done") if text("role") == "user" => {
                parts.push(text("text"));
                is_awaited = false;
            }
            Some("error" | "closed") if is_awaited => {
                let cause = text("message") + &text("reason");
                return Err(Error::failed(format_args!("Codex Realtime failed: {cause}; set a server under Settings")));
            }
            _ => {}
        }
    }
    codex.call("thread/realtime/stop", thread).await.ok();
    Ok(parts.join(" "))
}
