use std::io;

use bytes::{Bytes, BytesMut};
use tokio_util::codec::Decoder;

/// The largest message that a client may send.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Debug, PartialEq)]
pub enum Line {
    /// One line, without the white space around it.
    Text(Bytes),
    /// A line over the limit. Its bytes are dropped as they arrive.
    TooLong,
}

/// Splits bytes into lines. Unlike `LinesCodec`, it goes on after a line that is too long or is not UTF-8.
/// Blank lines and a byte order mark are skipped.
#[derive(Debug)]
pub struct LineCodec {
    max_bytes: usize,
    searched: usize,
    discarding: bool,
}

impl LineCodec {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, searched: 0, discarding: false }
    }
}

impl Default for LineCodec {
    fn default() -> Self {
        Self::new(MAX_MESSAGE_BYTES)
    }
}

impl Decoder for LineCodec {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        while let Some(offset) = memchr::memchr(b'\n', &buffer[self.searched..]) {
            let length = std::mem::take(&mut self.searched) + offset;
            let line = buffer.split_to(length + 1).freeze();
            if std::mem::take(&mut self.discarding) {
                continue;
            }
            if length > self.max_bytes {
                return Ok(Some(Line::TooLong));
            }
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            if !text.is_empty() {
                return Ok(Some(Line::Text(line.slice_ref(text))));
            }
        }
        self.searched = buffer.len();
        if self.discarding || buffer.len() > self.max_bytes {
            *buffer = BytesMut::new();
            self.searched = 0;
            if !std::mem::replace(&mut self.discarding, true) {
                return Ok(Some(Line::TooLong));
            }
        }
        Ok(None)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Line>> {
        if buffer.last().is_some_and(|&byte| byte != b'\n') {
            buffer.extend_from_slice(b"\n");
        }
        self.decode(buffer)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn lines_do_not_depend_on_how_the_bytes_arrive(lines in prop::collection::vec("[a-z]{0,20}", 0..12), piece in 1..30usize) {
            let (mut codec, mut buffer, mut found) = (LineCodec::new(12), BytesMut::new(), Vec::new());
            for bytes in lines.join("\n").as_bytes().chunks(piece) {
                buffer.extend_from_slice(bytes);
                found.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
                prop_assert!(buffer.len() <= 12);
            }
            found.extend(std::iter::from_fn(|| codec.decode_eof(&mut buffer).unwrap()));

            let expected = lines.into_iter().filter(|line| !line.is_empty());
            let expected = expected.map(|line| if line.len() > 12 { Line::TooLong } else { Line::Text(line.into()) });
            prop_assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }
}
