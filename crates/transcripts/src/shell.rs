//! Reads the shell commands whose meaning is plain. Whatever is in doubt is not read at all.

use brush_parser::{
    ParserOptions, Token, TokenizerOptions, uncached_tokenize_str,
    word::{self, WordPiece},
};

/// The parser recurses, and no plain command is longer.
const MAX_COMMAND_BYTES: usize = 2000;
/// To a shell, any other white space is part of a word.
const BLANKS: [char; 3] = [' ', '\t', '\n'];

/// The words of each command in a list or pipeline, and whether it reads from a pipe.
/// It is `None` for a line with any redirect, expansion or compound command.
pub fn simple_commands(line: &str) -> Option<Vec<(Vec<String>, bool)>> {
    commands(&without_here_document(line.trim_matches(BLANKS))?)
}

/// One command with no expansion.
pub struct Lone {
    pub words: Vec<String>,
    /// It reads a quoted here-document, which is its only redirect.
    pub has_input: bool,
}

/// `None` if the script does anything more.
pub fn lone_command(script: &str) -> Option<Lone> {
    let script = script.trim_matches(BLANKS);
    let (tokens, has_input) = match script.split_once('\n').filter(|(first, _)| first.contains("<<")) {
        Some((first, rest)) => (before_here_document(first, rest)?, true),
        None => (without_here_document(script)?, false),
    };
    let [(words, _)] = commands(&tokens)?.try_into().ok()?;
    Some(Lone { words, has_input })
}

/// The body can be of any size, and a shell looks in it only for the closing line. So the parser gets a stand-in.
fn before_here_document(first: &str, rest: &str) -> Option<Vec<Token>> {
    let (body, last) = rest.rsplit_once('\n')?;
    let is_name = !last.is_empty() && last.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // Bash drops these bytes or takes them for its own marks, so a line could close the body unseen.
    if !is_name || body.contains(['\0', '\x01', '\x7f']) || body.split('\n').any(|line| line == last) {
        return None;
    }
    let opening = first.split_once("<<")?.1.trim_matches([' ', '\t']);
    ['\'', '"'].iter().find(|quote| opening == format!("{quote}{last}{quote}"))?;
    let tokens = tokens(&format!("{first}\n-\n{last}\n"))?;
    let [command @ .., Token::Operator(redirect, _), _, stand_in, closing, _] = &tokens[..] else { return None };
    (redirect == "<<" && stand_in.to_str() == "-\n" && closing.to_str() == last).then(|| command.to_vec())
}

/// The parser never returns from some here-documents. So it first gets another redirect in the place of each.
fn without_here_document(text: &str) -> Option<Vec<Token>> {
    if text.contains('<') {
        commands(&tokens(&text.replace('<', ">"))?)?;
    }
    tokens(text)
}

fn tokens(text: &str) -> Option<Vec<Token>> {
    if text.len() > MAX_COMMAND_BYTES || text.matches(['(', '{']).count() > 16 {
        return None;
    }
    uncached_tokenize_str(text, &TokenizerOptions::default()).ok()
}

fn commands(tokens: &[Token]) -> Option<Vec<(Vec<String>, bool)>> {
    let mut commands = vec![(Vec::new(), false)];
    for token in tokens {
        match token {
            Token::Word(word, _) => commands.last_mut()?.0.push(literal(word)?),
            Token::Operator(operator, _) if ["|", "&&", "||", ";", "\n"].contains(&&**operator) => {
                commands.push((Vec::new(), operator == "|"));
            }
            Token::Operator(..) => return None,
        }
    }
    Some(commands)
}

/// The text of a word that the shell would not expand.
fn literal(word: &str) -> Option<String> {
    // The parser is slow on nested substitutions, and panics on `~` with a long number.
    if word.starts_with('~') || ["$(", "${", "$["].iter().any(|start| word.contains(start)) {
        return None;
    }
    let pieces = word::parse(word, &ParserOptions::default()).ok()?;
    let is_plain = pieces.iter().all(|piece| match &piece.piece {
        WordPiece::Text(text) => !text.contains(['*', '?', '[', '{', '(', '$', '`']),
        WordPiece::SingleQuotedText(_) | WordPiece::EscapeSequence(_) => true,
        WordPiece::DoubleQuotedSequence(inner) => {
            inner.iter().all(|piece| matches!(piece.piece, WordPiece::Text(_) | WordPiece::EscapeSequence(_)))
        }
        _ => false,
    });
    shlex::split(word).filter(|words| is_plain && words.len() == 1)?.pop()
}
