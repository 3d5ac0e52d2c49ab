//! The answer in what `agentapi` reads off Claude Code's screen.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

/// Escape sequences, and any other control character but a line break or a tab.
static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
        .expect("it is valid")
});

const SPINNER: [char; 5] = ['✻', '✽', '✶', '✳', '✢'];
const BULLETS: [&str; 2] = ["● ", "⏺ "];

pub fn plain(text: &str) -> Cow<'_, str> {
    ESCAPES.replace_all(text, "")
}

pub fn asks_for_trust(screen: &str) -> bool {
    let plain = plain(screen);
    plain.contains("Yes, I trust this folder") && !BULLETS.iter().any(|bullet| plain.contains(bullet))
}

/// Without the welcome box, the spinner, and the margin that the bullets stand in.
pub fn text(screen: &str) -> String {
    let (plain, mut kept, mut has_begun) = (plain(screen), Vec::new(), false);
    for line in plain.lines().map(str::trim_end) {
        let first = BULLETS.iter().find_map(|bullet| line.strip_prefix(bullet));
        has_begun |= first.is_some();
        match first {
            Some(line) => kept.push(line),
            // The answer's own lines are in the margin, whatever they start with.
            None if line.starts_with(SPINNER) || line.starts_with(['╭', '│', '╰']) => {}
            None => kept.push(line.strip_prefix("  ").filter(|_| has_begun).unwrap_or(line)),
        }
    }
    kept.join("\n").trim_matches('\n').to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_answer_reads_back_from_its_screen(lines in prop::collection::vec("[ a│✻●]{0,4}[a-z]", 1..5)) {
            let drawn = Vec::from_iter(lines.iter().map(|line| format!("\x1b[1m{line}\x1b[0m   "))).join("\r\n  ");
            let screen = format!("╭──╮\n│ Welcome │\n╰──╯\n\n\x1b[97m●\x1b[39m {drawn}\n\n✻ Worked for 3s\n");
            prop_assert_eq!(text(&screen), lines.join("\n"));
        }
    }
}
