//! Lines to and from a child process.

use bytes::{Bytes, BytesMut};
use tieline_protocol::{Line, LineCodec, MAX_MESSAGE_BYTES};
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
