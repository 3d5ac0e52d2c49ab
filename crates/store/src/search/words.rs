//! Text as the words that the index holds.
//!
//! A word is indexed from its start and from the start of each of its parts, so `loadConfigFile` is found by `config`.
//! Scripts that put no spaces between words are indexed by pairs of characters, and each sign is a word of its own.

use std::collections::BTreeSet;

/// The rest of a longer word tells nothing more apart.
const WORD_CHARS: usize = 24;
/// A longer run of letters is encoded data, whose parts mean nothing.
const MAX_IDENTIFIER_BYTES: usize = 80;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Word,
    Unspaced,
    Separator,
}

fn class(character: char) -> Class {
    match character {
        _ if !character.is_alphanumeric() => Class::Separator,
        '\u{e00}'.. if !character.is_lowercase() && !character.is_uppercase() => Class::Unspaced,
        _ => Class::Word,
    }
}

/// Lower case with one character for each, so that a place in the result is a place in the original.
pub fn fold(character: char) -> char {
    match character {
        'ς' => 'σ',
        _ => character.to_lowercase().next().unwrap_or(character),
    }
}

/// The longest stretches of one class.
fn runs(mut text: &str) -> impl Iterator<Item = (Class, &str)> {
    std::iter::from_fn(move || {
        let first = class(text.chars().next()?);
        let run;
        (run, text) = text.split_at(text.find(|next| class(next) != first).unwrap_or(text.len()));
        Some((first, run))
    })
}

fn word(text: &str, chars: usize) -> impl Iterator<Item = char> {
    text.chars().take(chars).map(fold)
}

/// Where the parts of an identifier start, after the first: `parse|HTML|Page|2`.
fn part_starts(identifier: &str) -> impl Iterator<Item = usize> {
    let after = identifier.chars().skip(2).map(Some).chain([None]);
    let places = identifier.chars().zip(identifier.char_indices().skip(1)).zip(after);
    places.filter_map(|((before, (at, this)), after)| {
        let is_capital = this.is_uppercase() && (!before.is_uppercase() || after.is_some_and(char::is_lowercase));
        (is_capital || before.is_numeric() != this.is_numeric()).then_some(at)
    })
}

/// A word for each different sign in `text`, such as `·2d` for a hyphen.
fn signs(text: &str) -> impl Iterator<Item = String> {
    let signs = text.chars().filter(|&character| !character.is_whitespace() && class(character) == Class::Separator);
    BTreeSet::from_iter(signs.map(fold)).into_iter().map(|sign| format!("·{:x}", u32::from(sign)))
}

/// What is indexed for `text`, with spaces between.
pub fn indexed(text: &str) -> String {
    let mut words = String::with_capacity(text.len() * 2);
    let mut add = |text, chars| words.extend(word(text, chars).chain([' ']));
    for (class, run) in runs(text) {
        match class {
            Class::Separator => {}
            Class::Unspaced => run.char_indices().for_each(|(at, _)| add(&run[at..], 2)),
            Class::Word if run.len() > MAX_IDENTIFIER_BYTES => add(run, WORD_CHARS),
            Class::Word => [0].into_iter().chain(part_starts(run)).for_each(|at| add(&run[at..], WORD_CHARS)),
        }
    }
    signs(text).fold(words, |words, sign| words + &sign + " ")
}

/// Terms of an FTS5 query, all of which a text that holds `phrase` has. No sign of `phrase` is in them as such.
pub fn sought(phrase: &str) -> Vec<String> {
    let (mut terms, mut runs) = (Vec::new(), runs(phrase).peekable());
    let term = |text, chars, is_open| {
        format!("\"{}\"{}", String::from_iter(word(text, chars)), if is_open { "*" } else { "" })
    };
    while let Some((class, run)) = runs.next() {
        match (class, run.chars().count()) {
            (Class::Separator, _) => {}
            (Class::Word, _) => terms.push(term(run, WORD_CHARS, runs.peek().is_none())),
            (Class::Unspaced, 1) => terms.push(term(run, 1, true)),
            (Class::Unspaced, count) => {
                terms.extend(run.char_indices().take(count - 1).map(|(at, _)| term(&run[at..], 2, false)))
            }
        }
    }
    // Signs are so common that they would only slow a search for words down.
    if terms.is_empty() { signs(phrase).map(|sign| format!("\"{sign}\"")).collect() } else { terms }
}
