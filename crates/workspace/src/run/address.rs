//! The address that a development server prints.

const MAX_LINE_BYTES: usize = 2000;
/// A server names its address as it starts, or after a build.
const MAX_SEARCHED_BYTES: usize = 4 << 20;
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
/// A server may listen on these, but a browser does not open them.
const EVERYWHERE: [&str; 2] = ["0.0.0.0", "[::]"];

#[derive(Default)]
pub struct AddressFinder {
    line: Vec<u8>,
    searched: usize,
}

impl AddressFinder {
    /// The first address on this machine in the lines that `bytes` complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Option<String> {
        if self.searched > MAX_SEARCHED_BYTES {
            return None;
        }
        self.searched += bytes.len();
        bytes.split_inclusive(|&byte| byte == b'\n').find_map(|piece| {
            self.line.extend(piece.iter().take(MAX_LINE_BYTES - self.line.len()));
            let line = piece.ends_with(b"\n").then(|| std::mem::take(&mut self.line))?;
            address_in(&without_colours(&String::from_utf8_lossy(&line)))
        })
    }
}

/// Vite, for one, prints the port in bold.
fn without_colours(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next();
    let later = pieces.map(|piece| piece.split_once(|end: char| end.is_ascii_alphabetic()).unwrap_or_default().1);
    first.into_iter().chain(later).collect()
}

fn address_in(line: &str) -> Option<String> {
    line.match_indices("http").find_map(|(start, _)| {
        let word = line[start..].split(|c: char| !c.is_ascii_graphic() || "\"'<>()\\".contains(c)).next()?;
        let (scheme, rest) = word.trim_end_matches(['.', ',', ';', ':', '!']).split_once("://")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (host, port) =
            LOOPBACK.iter().chain(&EVERYWHERE).find_map(|host| Some((*host, authority.strip_prefix(host)?)))?;
        let has_port = port.strip_prefix(':').is_some_and(|number| number.parse::<u16>().is_ok());
        let host = if EVERYWHERE.contains(&host) { "localhost" } else { host };
        (["http", "https"].contains(&scheme) && (port.is_empty() || has_port))
            .then(|| format!("{scheme}://{host}{port}{path}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_on_this_machine_is_found_wherever_the_output_is_cut() {
        for (output, address) in [
            ("Local: \x1b[36mhttp://localhost:\x1b[1m5173\x1b[22m/\x1b[39m\r\n", Some("http://localhost:5173/")),
            ("Serving HTTP on 0.0.0.0 port 8000 (http://0.0.0.0:8000/) ...\n", Some("http://localhost:8000/")),
            ("See https://example.test/docs\nor https://[::1]:8443.\n", Some("https://[::1]:8443")),
            ("http://localhost.example.test/ http://localhost:1@example.test/ httpx://localhost\n", None),
        ] {
            for cut in 0..output.len() {
                let (mut finder, (first, second)) = (AddressFinder::default(), output.as_bytes().split_at(cut));
                assert_eq!(finder.feed(first).or_else(|| finder.feed(second)).as_deref(), address, "{output}");
            }
        }
    }
}
