//! Stdin as a job's prompt, or as context beside one.

use std::{io::IsTerminal, time::Duration};

use rustix::{
    process::{getpgid, getpgrp, getppid},
    termios::tcgetpgrp,
};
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
                if !is_typed_pipeline() {
                    output::note("note: stdin was silent for 3 s, so it is left unread; `</dev/null` skips this wait");
                    return Ok((prompt, None));
                }
                output::note("Waiting for stdin…");
            }
            Ok((prompt, Some(to_end(stdin).await?).filter(|context| !context.trim().is_empty())))
        }
        _ => Ok((to_end(stdin).await?, None)),
    }
}

/// A shell gives what a person types a process group of its own, and the terminal. Their `make | tieline run …` is
/// meant, however slow it is.
fn is_typed_pipeline() -> bool {
    let (own, parents) = (getpgrp(), getpgid(getppid()));
    tcgetpgrp(std::io::stderr()) == Ok(own) && parents.is_ok_and(|group| group != own)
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
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
