//! What people and scripts read. Data goes to stdout, and a failed write is an error; the rest goes to stderr.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use comfy_table::{CellAlignment, Table, presets};
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

/// Prints text, whoever wrote it, and a line break.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", inert(&text.to_string()))
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

/// Prints columns with no borders. The last `numbers` of them are aligned right.
pub fn table(header: &[&str], numbers: usize, rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| Vec::from_iter(row.iter().map(|cell| inert(cell)))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index + numbers >= header.len() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    line(table.trim_fmt())
}

/// Tells the person what is going on. Nothing fails for want of somewhere to say it.
pub fn note(text: impl Display) {
    writeln!(io::stderr(), "{}", inert(&text.to_string())).ok();
}

pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question whose default is no. `None` means that the input ended.
pub fn confirm(question: &str) -> io::Result<Option<bool>> {
    loop {
        write!(io::stderr(), "{question} [y/N] ")?;
        let Some(answer) = io::stdin().lines().next().transpose()? else { return Ok(None) };
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(true)),
            "" | "n" | "no" => return Ok(Some(false)),
            _ => {}
        }
    }
}

/// Such as `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Errors put the remedy after their last semicolon.
pub fn report(error: &anyhow::Error) {
    let message = format!("{error:#}");
    match message.rsplit_once("; ") {
        Some((cause, remedy)) => note(format_args!("error: {cause}\nhint: {remedy}")),
        None => note(format_args!("error: {message}")),
    }
}

pub fn local_time(unix_seconds: i64) -> String {
    let time = Timestamp::from_second(unix_seconds).map(|time| time.to_zoned_datetime(TimeZone::system()));
    time.map(|time| time.strftime("%Y-%m-%d %H:%M").to_string()).unwrap_or_default()
}

/// Spells out the characters with which a model or a command could steer the terminal, or reorder what it shows.
fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
