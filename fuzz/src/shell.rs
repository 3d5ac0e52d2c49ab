//! The shell commands that count as plain, which decides whether they run unasked.

use tieline_transcripts::{
    claude_tools::Tool,
    shell::{lone_command, simple_commands},
};

pub fn read(input: &[u8]) {
    let script = &*String::from_utf8_lossy(input);
    Tool::of("Bash", &serde_json::json!({"command": script}), "/project".as_ref(), &[]);
    if simple_commands(script).is_some() {
        assert!(!is_active(script, "$`<>()"), "it expands or redirects");
    }
    if let Some(lone) = lone_command(script).filter(|lone| !lone.has_input) {
        assert!(!is_active(script, "$`<>();&|*?"), "it does more than one plain command");
        // This parser takes a continued line for an empty word.
        assert!(
            script.contains("\\\n") || shlex::split(script) == Some(lone.words),
            "another parser finds other words"
        );
    }
}

/// Whether the shell would act on one of `signs`, by the rules for quotes and comments alone.
fn is_active(script: &str, signs: &str) -> bool {
    let script = script.replace("$\\\n", "$");
    let (mut chars, mut quote, mut starts_word) = (script.chars().peekable(), None, true);
    while let Some(char) = chars.next() {
        let at_start = std::mem::take(&mut starts_word);
        match (quote, char) {
            (Some(open), _) if char == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => starts_word = chars.next() == Some('\n') && at_start,
            (Some(_), '`') => return true,
            (Some(_), '$')
                if chars.peek().is_some_and(|&next| next.is_ascii_alphanumeric() || "_({[@*#?-$!".contains(next)) =>
            {
                return true;
            }
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(char),
            (None, '#') if at_start => while chars.next_if(|&next| next != '\n').is_some() {},
            (None, _) if signs.contains(char) => return true,
            (None, _) => starts_word = " \t\n;&|".contains(char),
        }
    }
    quote.is_some()
}
