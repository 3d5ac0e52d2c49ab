//! To a plain session, by typing into its tmux pane. It happens only when asked for, and only into an empty input box.

use std::{process::Stdio, time::Duration};

use tieline_agents::Context;
use tieline_protocol::Error;
use tokio::process::Command;

use super::{Readiness, Way};
use crate::{
    Result,
    authority::{ancestry, os},
    hub::blocking,
    relay::{
        envelope,
        letter::{Letter, Stage},
        sessions::Session,
    },
};

const MAX_CHARS: usize = 800;
/// What Claude Code and Codex draw before their input.
const PROMPTS: [char; 2] = ['❯', '›'];
const COMMAND_LIMIT: Duration = Duration::from_secs(10);
const REDRAW: Duration = Duration::from_millis(50);

pub struct Pane(String);

pub fn check_body(body: &str) -> Result<()> {
    match body.chars().count() > MAX_CHARS || body.contains(char::is_control) {
        true => Err(Error::invalid(format_args!(
            "typed text is one line of at most {MAX_CHARS} characters; put it in a file, and send the path"
        ))),
        false => Ok(()),
    }
}

pub async fn prepare(context: &Context, session: &Session) -> Readiness {
    let look = async {
        let process = session.process.unwrap_or_default();
        let ancestors = blocking(move || ancestry(process)).await?;
        let panes = tmux(context, &["list-panes", "-a", "-F", "#{pane_pid} #{pane_id}"]).await?;
        let mut panes = panes.lines().filter_map(|line| line.split_once(' '));
        let pane =
            panes.find_map(|(first, pane)| Some((first.parse().ok().filter(|id| ancestors.contains(id))?, pane)));
        let (first, pane) = pane.ok_or_else(|| Error::failed("the session is in no pane of this tmux server"))?;
        // It may be suspended, or be run by another program, whose input box the pane then shows.
        let groups = blocking(move || os::groups(process).zip(os::groups(first))).await?;
        if groups.is_none_or(|((own, _), (_, foreground))| own != foreground) {
            return Err(Error::failed("the session is not in the foreground of its pane"));
        }
        let pane = Pane(pane.to_owned());
        Ok::<_, Error>(match pane.input(context).await?.as_deref() {
            Some("") => Readiness::Ready(Way::Tmux(pane)),
            Some(_) => Readiness::Later { reason: "someone has typed into the pane", is_running: true },
            None => Readiness::Later { reason: "the pane shows no input box, as during a dialog", is_running: true },
        })
    };
    look.await.unwrap_or_else(|error| Readiness::Never(format!("nothing was typed: {}", error.message)))
}

impl Pane {
    /// It is pasted, because a dialog that opens just then ignores a paste but would act on keys.
    pub async fn type_in(&self, context: &Context, letter: &Letter) -> Stage {
        let (buffer, text, pane) = (format!("tieline-{}", letter.id), envelope::text(letter), &*self.0);
        let typed = async {
            tmux(context, &["set-buffer", "-b", &buffer, "--", &text]).await?;
            tmux(context, &["paste-buffer", "-d", "-p", "-b", &buffer, "-t", pane]).await?;
            let is_ours = |input: String| input.starts_with("[relay/1") || input.starts_with("[Pasted");
            while !self.input(context).await?.is_some_and(is_ours) {
                tokio::time::sleep(REDRAW).await;
            }
            tmux(context, &["send-keys", "-t", pane, "Enter"]).await
        };
        typed.await.map_or(Stage::Attempted, |_| Stage::Accepted)
    }

    /// What the input box holds, if the pane shows one and would pass keys to it.
    async fn input(&self, context: &Context) -> Result<Option<String>> {
        // With synchronized panes, the keys would reach the others too.
        let (pane, obstacles) = (&*self.0, "#{pane_in_mode}#{pane_synchronized}#{pane_input_off}");
        let shown =
            tmux(context, &["display", "-p", "-t", pane, obstacles, ";", "capture-pane", "-e", "-p", "-t", pane])
                .await?;
        Ok(shown.strip_prefix("000\n").and_then(input_box))
    }
}

async fn tmux(context: &Context, arguments: &[&str]) -> Result<String> {
    let missing = || Error::failed("tmux is not on PATH, or the hub has restarted since the message was sent");
    let mut command = Command::new(context.environment.executables("tmux").next().ok_or_else(missing)?);
    command.arg("-u").args(arguments).env_clear().envs(context.environment.variables()).stdin(Stdio::null());
    let output = tokio::time::timeout(COMMAND_LIMIT, command.kill_on_drop(true).output()).await;
    let output = output.map_err(|_| Error::failed("tmux does not answer"))?.map_err(Error::failed)?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Error::failed(format_args!("tmux: {}", String::from_utf8_lossy(&output.stderr).trim()))),
    }
}

/// The text between the screen's last two rules, if that is a prompt. A dialog, or a shell, has something else there.
fn input_box(screen: &str) -> Option<String> {
    const FOOTER_LINES: usize = 6;
    let lines = Vec::from_iter(screen.trim_end().lines().map(Line::parse));
    let is_rule = |line: &Line| line.all.starts_with("────");
    let bottom = lines.iter().rposition(is_rule).filter(|bottom| lines.len() - bottom <= FOOTER_LINES)?;
    let inside = &lines[lines[..bottom].iter().rposition(is_rule)? + 1..bottom];
    inside.first().filter(|first| first.all.starts_with(PROMPTS))?;
    let typed = Vec::from_iter(inside.iter().map(|line| &*line.bright)).join("\n");
    Some(typed.strip_prefix(PROMPTS)?.trim_matches([' ', '\u{a0}']).to_owned())
}

struct Line {
    all: String,
    /// Without a placeholder, which is dim but for the cursor on its first letter.
    bright: String,
}

impl Line {
    fn parse(line: &str) -> Self {
        let mut runs = line.split("\x1b[");
        let first = runs.next().unwrap_or_default();
        let mut parsed = Self { all: first.to_owned(), bright: first.to_owned() };
        let (mut is_dim, mut is_cursor, mut before_cursor) = (false, false, None);
        for (codes, text) in runs.filter_map(|run| run.split_once('m')) {
            // The numbers after 38 and 48 are a colour.
            for code in codes.split(';').take_while(|code| !["38", "48"].contains(code)) {
                match code {
                    "" | "0" => (is_dim, is_cursor) = (false, false),
                    "2" | "22" => is_dim = code == "2",
                    "7" | "27" => is_cursor = code == "7",
                    _ => {}
                }
            }
            parsed.all += text;
            match (text, is_dim) {
                ("", _) => {}
                (_, true) => before_cursor.take().into_iter().for_each(|length| parsed.bright.truncate(length)),
                (_, false) => {
                    before_cursor = is_cursor.then_some(parsed.bright.len());
                    parsed.bright += text;
                }
            }
        }
        parsed
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::input_box;

    #[test]
    fn only_an_input_box_with_nothing_typed_is_empty() {
        let boxed =
            |inside: &str| input_box(&format!("❯ earlier\n\x1b[38;5;244m────\n{inside}\n────\n  ? for shortcuts\n\n"));
        let cases = [
            ("\x1b[39m❯\u{a0}\x1b[7m", Some("")),
            ("❯\u{a0}\x1b[7mT\x1b[0;2mry this", Some("")),
            ("\x1b[1m›\x1b[0m \x1b[2mAsk Codex to do anything\x1b[0m", Some("")),
            ("❯\u{a0}\x1b[7mx\x1b[0m", Some("x")),
            ("› \x1b[38;2;2;2;2mhalf", Some("half")),
            ("›\n  second line", Some("\n  second line")),
            ("! ", None),
            (" Do you want to proceed?\n ❯ 1. Yes", None),
        ];
        for (inside, expected) in cases {
            assert_eq!(boxed(inside).as_deref(), expected, "{inside:?}");
        }
        assert_eq!(input_box("~/project\n❯ "), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_colours_hide_what_is_typed(words in prop::collection::vec((r"\x1b\[(|0|1|7|27|38;5;2|48;2;2;2;2)m", "[amé語]{1,3}"), 1..6)) {
            let drawn = String::from_iter(words.iter().flat_map(|(colour, word)| [&**colour, word]));
            let typed = String::from_iter(words.iter().map(|(_, word)| &**word));
            prop_assert_eq!(input_box(&format!("────\n❯ {drawn}\n────\n")), Some(typed));
        }
    }
}
