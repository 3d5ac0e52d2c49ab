//! A transcript's lines, however the file was saved or compressed.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use serde::de::DeserializeOwned;
use tieline_protocol::MAX_MESSAGE_BYTES;

use crate::entry::refusal;

const BUFFER_BYTES: usize = 64 << 10;
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const BOM: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct Lines {
    source: Source,
    line: Vec<u8>,
    /// Where the next line starts, in the file as it is once unpacked.
    offset: u64,
}

enum Source {
    Plain(BufReader<File>),
    Packed(Box<dyn BufRead>),
}

impl Lines {
    pub fn open(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(refusal("it is not a file; name the transcripts themselves"));
        }
        let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
        let source = match file.fill_buf()? {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err(refusal("it is UTF-16 text; save it as UTF-8")),
            [0x1f, 0x8b, ..] => return Err(refusal("it is compressed with gzip; unpack it first")),
            start if start.starts_with(ZSTD) => {
                Source::Packed(Box::new(BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::with_buffer(file)?)))
            }
            _ => Source::Plain(file),
        };
        Ok(Self { source, line: Vec::new(), offset: 0 })
    }

    /// Goes forward to an offset that [`Lines::next`] gave.
    pub fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        let distance = offset.saturating_sub(self.offset);
        self.offset += distance;
        match &mut self.source {
            Source::Plain(file) if distance < BUFFER_BYTES as u64 => file.seek_relative(distance as i64),
            Source::Plain(file) => file.seek(SeekFrom::Start(offset)).map(drop),
            Source::Packed(reader) => io::copy(&mut reader.take(distance), &mut io::sink()).map(drop),
        }
    }

    /// The next line and its offset, without its line break. Of one over the size limit, only the start is kept.
    pub fn next(&mut self) -> io::Result<Option<(u64, &[u8])>> {
        let reader: &mut dyn BufRead = match &mut self.source {
            Source::Plain(file) => file,
            Source::Packed(reader) => reader,
        };
        self.line.clear();
        let mut length = reader.take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut self.line)?;
        if length == MAX_MESSAGE_BYTES && !self.line.ends_with(b"\n") {
            length += reader.skip_until(b'\n')?;
        }
        let (start, line) = (self.offset, self.line.strip_suffix(b"\n").unwrap_or(&self.line));
        self.offset += length as u64;
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        Ok((length > 0).then(|| (start, if start == 0 { line.strip_prefix(BOM).unwrap_or(line) } else { line })))
    }

    /// Calls `visit` with each line that is not blank, for as long as it returns true.
    pub fn each(mut self, mut visit: impl FnMut(u64, &[u8]) -> io::Result<bool>) -> io::Result<()> {
        while let Some((offset, line)) = self.next()? {
            if !line.trim_ascii().is_empty() && !visit(offset, line)? {
                break;
            }
        }
        Ok(())
    }
}

/// Reads a line of JSON that JavaScript wrote.
pub fn parse_js_line<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    serde_json::from_slice(line).or_else(|_| serde_json::from_str(&without_lone_surrogates(line))).ok()
}

/// JavaScript cuts strings between the halves of a character, and writes each half as an escape that is not Unicode.
fn without_lone_surrogates(line: &[u8]) -> String {
    let line: Cow<'_, str> = String::from_utf8_lossy(line);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), &*line);
    while let Some(start) = rest.find('\\') {
        let (before, escape) = rest.split_at(start);
        let (length, is_whole) = match unit(escape) {
            Some(0xD800..0xDC00) if matches!(unit(&escape[6..]), Some(0xDC00..0xE000)) => (12, true),
            Some(0xD800..0xE000) => (6, false),
            _ => (escape.ceil_char_boundary(2), true),
        };
        mended.extend([before, if is_whole { &escape[..length] } else { "\u{fffd}" }]);
        rest = &escape[length..];
    }
    mended + rest
}
