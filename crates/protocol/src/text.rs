use std::borrow::Cow;

/// Cuts the middle out of a text that is over `max_bytes`, and says so in its place.
pub fn head_and_tail(text: &str, max_bytes: usize) -> Cow<'_, str> {
    const NOTE_BYTES: usize = 48;
    if text.len() <= max_bytes {
        return text.into();
    }
    let half = max_bytes.saturating_sub(NOTE_BYTES) / 2;
    let (head_end, tail_start) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    [&text[..head_end], &left_out((tail_start - head_end) as u64), &text[tail_start..]].concat().into()
}

/// The line that stands for a gap in a long text.
pub fn left_out(bytes: u64) -> String {
    format!("\n[… {bytes} bytes left out …]\n")
}

/// The start of a text as one line of at most `max_chars`, with no control characters.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_text_keeps_both_ends_within_the_limit() {
        let text = format!("start{}end", "é".repeat(1000));
        let cut = head_and_tail(&text, 101);
        assert!(cut.len() <= 101 && cut.starts_with("start") && cut.ends_with("end"), "{cut}");
        assert_eq!(head_and_tail("short", 101), "short");
    }

    #[test]
    fn one_line_has_no_breaks_or_escapes() {
        assert_eq!(one_line("  a\r\n\x1b b  ", 10), "a b");
        assert_eq!(one_line("abcdef", 4), "abc…");
    }
}
