//! What the user is looking for. The index names candidates, and their text decides.

use std::ops::Range;

use super::words::{fold, sought};
use crate::{Error, Result};

const MAX_BYTES: usize = 64 << 10;
/// More narrow the candidates no further.
const MAX_TERMS: usize = 24;
const CHARS_BEFORE: usize = 50;
const CHARS_AFTER: usize = 110;

pub struct Query {
    /// Folded. Each must be in the text, punctuation and all.
    phrases: Vec<String>,
    whole: String,
}

pub struct Match {
    pub snippet: String,
    /// Greater for a text that repeats what is sought, or has its words side by side.
    pub strength: usize,
}

fn folded(text: &str) -> String {
    text.chars().map(|character| if character.is_whitespace() { ' ' } else { fold(character) }).collect()
}

impl Query {
    /// `field` names the parameter that holds `text`.
    pub fn new(field: &str, text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Error::Invalid(format!("{field}: there is nothing to search for; give some text"))),
            text if text.len() > MAX_BYTES => {
                Err(Error::Invalid(format!("{field}: it is over 64 KiB; search for a part of it")))
            }
            text => {
                let whole = folded(text);
                Ok(Self { phrases: whole.split_whitespace().map(str::to_owned).collect(), whole })
            }
        }
    }

    /// The FTS5 query.
    pub fn expression(&self) -> String {
        Vec::from_iter(self.phrases.iter().flat_map(|phrase| sought(phrase)).take(MAX_TERMS)).join(" ")
    }

    pub fn find(&self, text: &str) -> Option<Match> {
        let plain = folded(text);
        let repeats =
            self.phrases.iter().map(|phrase| plain.matches(phrase).count()).min().filter(|&count| count > 0)?;
        let together = plain.find(&self.whole);
        let start = plain[..together.or_else(|| plain.find(&self.phrases[0]))?].chars().count();
        let start = text.char_indices().nth(start)?.0;
        let (snippet, _) = snippet(text, start..start);
        let strength = repeats + if together.is_some() { 2 } else { 0 };
        Some(Match { snippet: tieline_protocol::one_line(&snippet, usize::MAX), strength })
    }

    /// Each place in `text` that has all that is sought, side by side.
    pub fn occurrences(&self, text: &str) -> Vec<Range<usize>> {
        let plain = folded(text);
        let places =
            plain.char_indices().zip(text.char_indices()).map(|((folded, _), (original, _))| (folded, original));
        let mut places = places.peekable();
        let mut original = |at: usize| {
            while places.next_if(|&(folded, _)| folded < at).is_some() {}
            places.peek().map_or(text.len(), |&(_, original)| original)
        };
        plain.match_indices(&self.whole).map(|(at, found)| original(at)..original(at + found.len())).collect()
    }
}

/// The text around `found`, and where that is in it, in UTF-16 units.
pub fn snippet(text: &str, found: Range<usize>) -> (String, Range<usize>) {
    let start = text[..found.start].char_indices().nth_back(CHARS_BEFORE).map_or(0, |(at, _)| at);
    let end = text[found.end..].char_indices().nth(CHARS_AFTER).map_or(text.len(), |(at, _)| found.end + at);
    let cut = |is_cut| if is_cut { "…" } else { "" };
    let before = [cut(start > 0), &text[start..found.start]].concat();
    let (units_before, units) = (before.encode_utf16().count(), text[found.clone()].encode_utf16().count());
    (before + &text[found.start..end] + cut(end < text.len()), units_before..units_before + units)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::search::words::indexed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_words_of_a_text_find_it(
            words in prop::collection::vec(r#"(NEAR|OR|["*^:(.\x00-]|[aB1]{1,30}|[İıẞςΣǅ語๑é\u{301}]|\PC){1,4}"#, 1..6),
            first: prop::sample::Index,
        ) {
            let (text, part) = (words.join(" "), words[first.index(words.len())..].join(" "));
            let Ok(query) = Query::new("query", &part) else { return Ok(()) };
            let index = rusqlite::Connection::open_in_memory()?;
            index.execute("CREATE VIRTUAL TABLE search USING fts5 (words, detail = none, tokenize = 'ascii')", [])?;
            index.execute("INSERT INTO search VALUES (?)", [indexed(&text)])?;

            prop_assert!(index.prepare("SELECT 1 FROM search(?)")?.exists([query.expression()])?);
            prop_assert!(query.find(&text).is_some());
            let places = query.occurrences(&text);
            prop_assert!(!places.is_empty() && places.into_iter().all(|place| folded(&text[place]) == query.whole));
        }
    }
}
