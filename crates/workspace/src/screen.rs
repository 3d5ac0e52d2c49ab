//! What a terminal shows, kept so that a client can be given it at any moment.

use std::num::NonZeroU16;

use tieline_protocol::methods::TerminalSize;
use vt100::{Parser, capture::BasicFormattedCaptureRange};

const SCROLLBACK_LINES: usize = 5000;
/// The parser keeps an unfinished sequence whole, so one that goes on for longer is cancelled.
const MAX_SEQUENCE_BYTES: usize = 1 << 16;
const ESCAPE: u8 = 0x1b;
const CANCEL: u8 = 0x18;

pub struct Screen {
    parser: Parser<Answers>,
    /// The start of an escape sequence or a character whose end has yet to come.
    unfinished: Vec<u8>,
}

/// What a terminal owes the program for its queries.
#[derive(Default)]
struct Answers(String);

impl Screen {
    pub fn new(size: TerminalSize) -> Self {
        let (rows, columns) = sides(size);
        let parser = Parser::new_with_callbacks(rows, columns, SCROLLBACK_LINES, Answers::default());
        Self { parser, unfinished: Vec::new() }
    }

    /// Returns the answers to the queries among `bytes`.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        self.parser.process(bytes);
        self.unfinished.extend_from_slice(bytes);
        self.unfinished.drain(..finished_length(&self.unfinished));
        if self.unfinished.len() > MAX_SEQUENCE_BYTES {
            self.parser.process(&[CANCEL]);
            self.unfinished.clear();
        }
        std::mem::take(&mut self.parser.callbacks_mut().0)
    }

    pub fn resize(&mut self, size: TerminalSize) {
        let (rows, columns) = sides(size);
        self.parser.set_size(rows, columns);
    }

    pub fn size(&self) -> TerminalSize {
        let (rows, columns) = self.parser.screen().size();
        TerminalSize { rows: rows.get(), columns: columns.get() }
    }

    /// Output that brings an empty terminal of the same size to this state, ready for whatever is fed next.
    pub fn drawing(&self) -> Vec<u8> {
        // The library shows only the screen in use and hides the margins, so a copy is steered to give both away.
        let (screen, mut copy) = (self.parser.screen(), Parser::default());
        *copy.screen_mut() = screen.clone();
        copy.process(b"\x1b[?47l");
        let mut lines = String::new();
        let everything = BasicFormattedCaptureRange::Full(&mut Default::default());
        copy.screen().write_contents_formatted_basic(&mut lines, everything).expect("a string takes all");
        let mut drawing = lines.replace('\n', "\r\n");
        if screen.alternate_screen() {
            drawing += &(copy.screen().contents_formatted() + "\x1b[?1049h");
            copy.process(b"\x1b[?47h");
        }
        drawing += &screen.state_formatted();

        let mut margin = |motion: &[u8]| {
            copy.process(motion);
            copy.screen().cursor_position().0 + 1
        };
        let (top, bottom) = (margin(b"\x1b[?6h"), margin(b"\x1b[9999B"));
        if (top, bottom) != (1, self.size().rows) {
            let (cursor, attributes) = (screen.cursor_state_formatted(), screen.attributes_formatted());
            drawing += &format!("\x1b[{top};{bottom}r{cursor}{attributes}");
        }
        [drawing.as_bytes(), &self.unfinished].concat()
    }
}

fn sides(TerminalSize { rows, columns }: TerminalSize) -> (NonZeroU16, NonZeroU16) {
    let side = |length| NonZeroU16::new(length).unwrap_or(NonZeroU16::MIN);
    (side(rows), side(columns))
}

/// How much of `bytes` holds only whole sequences and characters.
fn finished_length(bytes: &[u8]) -> usize {
    if let Some(start) = bytes.iter().rposition(|&byte| byte == ESCAPE) {
        let ends_at = |rest: &[u8], is_end: fn(u8) -> bool| rest.iter().any(|&byte| byte == CANCEL || is_end(byte));
        let is_finished = match &bytes[start + 1..] {
            [b'[', rest @ ..] => ends_at(rest, |byte| (0x40..0x7f).contains(&byte)),
            [b']', rest @ ..] => ends_at(rest, |byte| byte == 0x07),
            [b'P' | b'X' | b'^' | b'_', rest @ ..] => ends_at(rest, |_| false),
            rest => ends_at(rest, |byte| (0x30..0x7f).contains(&byte)),
        };
        if !is_finished {
            return start;
        }
    }
    let is_cut = |&start: &usize| {
        str::from_utf8(&bytes[start..]).is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(is_cut).unwrap_or(bytes.len())
}

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        end: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (prefix, params, end) {
            (None, [[6]], 'n') => self.0 += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, _, 'c') => self.0 += "\x1b[?1;2c",
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    const SIZE: TerminalSize = TerminalSize { rows: 4, columns: 40 };
    const PIECES: &[&str] =
        &["ab\r\n", "é語\r\n", "\r\n", "\x1b[31m", "\x1b[0m", "\x1b[2;3H", "\x1b[K", "\x1b]0;title\x07", "\x1b[?2004h"];
    const FULL_SCREEN: &[&str] = &["", "\x1b[?1049h", "\x1b[?1049h\x1b[2;3r"];

    fn state(screen: &Screen) -> (String, bool, usize) {
        let screen = screen.parser.screen();
        (screen.state_formatted(), screen.alternate_screen(), screen.scrollback_len())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_client_that_joins_at_any_byte_ends_with_the_same_screens(
            before in prop::collection::vec(select(PIECES), 0..12),
            program in select(FULL_SCREEN),
            after in prop::collection::vec(select(PIECES), 1..12),
            cut in any::<prop::sample::Index>(),
        ) {
            let output = [before.concat(), program.to_owned(), after.concat()].concat();
            let (early, late) = output.as_bytes().split_at(cut.index(output.len()));
            let (mut kept, mut joined) = (Screen::new(SIZE), Screen::new(SIZE));
            kept.feed(early);
            joined.feed(&kept.drawing());
            for bytes in [late, b"\x1b[?47l"] {
                kept.feed(bytes);
                joined.feed(bytes);
                prop_assert_eq!(state(&joined), state(&kept));
            }
        }
    }

    #[test]
    fn a_sequence_that_never_ends_is_dropped_and_queries_are_answered() {
        let mut screen = Screen::new(SIZE);
        screen.feed(&[&b"\x1b]0;"[..], &[b'x'; MAX_SEQUENCE_BYTES]].concat());
        assert_eq!(screen.feed(b"ab\x1b[6n"), "\x1b[1;3R");
    }
}
