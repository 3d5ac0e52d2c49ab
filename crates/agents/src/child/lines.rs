//! Lines to and from a child process.

use std::collections::VecDeque;

use anstream::adapter::strip_str;
use bytes::{Bytes, BytesMut};
use tieline_protocol::{Line, LineCodec, MAX_MESSAGE_BYTES, one_line};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};
use tokio_util::codec::Decoder;

/// An agent may echo a client's largest message, with escapes added.
const MAX_LINE_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

/// All that a pipe holds.
const READ_BYTES: usize = 64 << 10;

pub struct LineReader<R> {
    source: R,
    buffer: BytesMut,
    codec: LineCodec,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: BytesMut::new(), codec: LineCodec::new(MAX_LINE_BYTES) }
    }

    /// All the lines that the next read completes, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Option<Vec<Bytes>> {
        let mut lines = Vec::new();
        while lines.is_empty() {
            self.buffer.reserve(READ_BYTES);
            let ended = self.source.read_buf(&mut self.buffer).await.unwrap_or(0) == 0;
            let decode = if ended { LineCodec::decode_eof } else { LineCodec::decode };
            while let Ok(Some(line)) = decode(&mut self.codec, &mut self.buffer) {
                match line {
                    Line::Text(text) => lines.push(text),
                    Line::TooLong => tracing::warn!("an agent's line was over {MAX_LINE_BYTES} bytes and was dropped"),
                }
            }
            if ended && lines.is_empty() {
                return None;
            }
        }
        Some(lines)
    }
}

/// Text as it comes, for output that has no lines to wait for.
pub struct TextReader<R> {
    source: R,
    unread: Vec<u8>,
}

impl<R: AsyncRead + Unpin> TextReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, unread: Vec::with_capacity(READ_BYTES) }
    }

    /// What the next read gives, or `None` at the end.
    pub async fn next(&mut self) -> Option<String> {
        self.source.read_buf(&mut self.unread).await.ok().filter(|count| *count > 0)?;
        // The last bytes may be the start of a character.
        let partial = self.unread.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        Some(String::from_utf8_lossy(self.unread.drain(..self.unread.len() - partial).as_slice()).into_owned())
    }
}

/// Writes from a task of its own, so that a process that is not reading stalls nobody.
/// The stream is closed once every clone is dropped and all is written.
#[derive(Clone, Debug)]
pub struct LineWriter(mpsc::UnboundedSender<Bytes>);

impl LineWriter {
    pub fn new(mut sink: impl AsyncWrite + Unpin + Send + 'static) -> Self {
        let (sender, mut lines) = mpsc::unbounded_channel::<Bytes>();
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && sink.write_all(&line).await.is_ok()
            {}
        });
        Self(sender)
    }

    /// `line` ends with its newline. If the process has gone, its reader says so.
    pub fn send(&self, line: Bytes) {
        let _ = self.0.send(line);
    }
}

/// The end of what a program says on stderr, after a colon, or nothing.
pub async fn last_lines(stderr: impl AsyncRead + Unpin) -> String {
    const KEPT: usize = 4;
    let (mut reader, mut kept) = (LineReader::new(stderr), VecDeque::new());
    while let Some(lines) = reader.next().await {
        kept.extend(lines.iter().map(|line| one_line(&strip_str(&String::from_utf8_lossy(line)).to_string(), 300)));
        kept.drain(..kept.len().saturating_sub(KEPT));
    }
    if kept.is_empty() { String::new() } else { format!(": {}", Vec::from(kept).join(" ")) }
}
