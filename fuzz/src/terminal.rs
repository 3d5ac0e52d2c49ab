//! What a program prints in a terminal.

use tieline_protocol::methods::TerminalSize;
use tieline_workspace::{AddressFinder, Screen};

/// The byte 0xff is in no text, and stands for a resize to the size in the byte after it.
pub fn show(input: &[u8]) {
    let (mut screen, mut finder) = (Screen::new(TerminalSize { rows: 4, columns: 10 }), AddressFinder::default());
    for (index, piece) in input.split(|&byte| byte == 0xff).enumerate() {
        if let Some(&size) = piece.first().filter(|_| index > 0) {
            screen.resize(TerminalSize { rows: (size >> 4).into(), columns: (size & 15).into() });
        }
        screen.feed(piece);
        if let Some(address) = finder.feed(piece) {
            let host = address.split(['/', '?', '#']).nth(2).unwrap();
            let is_here = |name| host.strip_prefix(name).is_some_and(|port| !port.contains(['.', '@']));
            assert!(["localhost", "127.0.0.1", "[::1]"].into_iter().any(is_here), "{address}");
        }
    }
    Screen::new(screen.size()).feed(&screen.drawing());
}
