//! Stdin as a job's prompt, or as context beside one.

use std::{io::IsTerminal, time::Duration};

use tieline_protocol::methods::MAX_PROMPT_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::{output, usage_error};

/// Callers often leave a pipe open that they will never write to.
const PATIENCE: Duration = Duration::from_secs(3);

/// The prompt and its context.
pub async fn read(prompt: Option<String>) -> anyhow::Result<(String, Option<String>)> {
    let (mut stdin, is_terminal) = (BufReader::new(tokio::io::stdin()), std::io::stdin().is_terminal());
    match prompt {
        None if is_terminal => Err(usage_error("there is no prompt; give one as an argument or on stdin")),
        Some(prompt) if prompt != "-" => {
            if is_terminal {
                return Ok((prompt, None));
            }
            if tokio::time::timeout(PATIENCE, stdin.fill_buf()).await.is_err() {
                output::note("note: stdin was silent for 3 s, so it is left unread; `</dev/null` skips this wait");
                return Ok((prompt, None));
            }
            Ok((prompt, Some(to_end(stdin).await?).filter(|context| !context.trim().is_empty())))
        }
        _ => Ok((to_end(stdin).await?, None)),
    }
}

async fn to_end(stdin: BufReader<tokio::io::Stdin>) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    stdin.take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    let (text, remedy) = (decode(&bytes), "put it in a file, and name that in the prompt");
    match (bytes.len() > MAX_PROMPT_BYTES, text.contains('\0')) {
        (true, _) => Err(usage_error(format!("stdin is over the limit of {MAX_PROMPT_BYTES} bytes; {remedy}"))),
        (_, true) => Err(usage_error(format!("stdin is not text; {remedy}"))),
        _ => Ok(text),
    }
}

/// Text as editors and shells save it: UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(rest.as_chunks().0.iter().copied().map(unit)))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}
