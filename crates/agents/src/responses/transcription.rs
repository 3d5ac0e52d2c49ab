//! Speech to text, on a server with OpenAI's `/audio/transcriptions`.

use std::time::Duration;

use reqwest::{Method, header::CONTENT_TYPE};
use serde::Deserialize;
use tieline_config::{Environment, Voice};
use tieline_protocol::{Error, ThreadId};

use super::endpoint::Http;

const USUAL_MODEL: &str = "whisper-1";
const LIMIT: Duration = Duration::from_secs(90);

pub async fn transcribe(voice: &Voice, environment: &Environment, wav: &[u8]) -> Result<String, Error> {
    #[derive(Deserialize)]
    struct Transcript {
        text: String,
    }
    let endpoint = voice.endpoint().ok_or_else(|| Error::invalid("voice.base_url is not set"))?;
    let http = Http::new(Voice::NAME, &endpoint, environment).await?;
    let boundary = ThreadId::generate();
    let part = |header: &str, body: &[u8]| {
        [format!("--{boundary}\r\nContent-Disposition: form-data; {header}\r\n\r\n").as_bytes(), body, b"\r\n"].concat()
    };
    let mut form = part("name=\"model\"", voice.model.as_deref().unwrap_or(USUAL_MODEL).as_bytes());
    form.extend(voice.language.iter().flat_map(|language| part("name=\"language\"", language.as_bytes())));
    form.extend(part("name=\"file\"; filename=\"speech.wav\"\r\nContent-Type: audio/wav", wav));
    form.extend(format!("--{boundary}--\r\n").bytes());

    let request = http.request(Method::POST, "audio/transcriptions").timeout(LIMIT).body(form);
    let sent = http.send(request.header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"))).await;
    let answer = sent.map_err(|refusal| Error::failed(refusal.error.message))?.json::<Transcript>().await;
    Ok(answer.map_err(|_| Error::failed("the transcription server's answer has no `text`; check voice.base_url"))?.text)
}
