//! A program in a pseudo-terminal, seen as a person sees it.

use std::{num::NonZeroU16, process::ExitStatus, sync::Arc, time::Duration};

use pty_process::{OwnedWritePty, Size};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    sync::{Mutex, watch},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{DEADLINE, wait::watch_for};

/// Tall and wide, so that a short session neither scrolls away nor wraps.
const ROWS: NonZeroU16 = NonZeroU16::new(120).unwrap();
const COLUMNS: NonZeroU16 = NonZeroU16::new(160).unwrap();

#[derive(Clone, Copy, Debug)]
pub enum Key {
    Enter,
    Escape,
    Tab,
    Backspace,
    Up,
    Down,
    Ctrl(char),
}

pub struct Terminal {
    keyboard: Arc<Mutex<OwnedWritePty>>,
    display: watch::Sender<Display>,
    child: Mutex<Child>,
    _reader: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Display {
    text: String,
    closed: bool,
}

/// What the terminal owes the program for its queries.
#[derive(Default)]
struct Answers(String);

impl Terminal {
    /// Runs a command that a [`World`](crate::World) made: `Terminal::open(&world.tieline(["tui"]))`.
    pub fn open(command: &Command) -> Self {
        let command = command.as_std();
        let (pty, pts) = pty_process::open().expect("a pseudo-terminal is free");
        pty.resize(Size::new(ROWS.get(), COLUMNS.get())).unwrap();
        let child = pty_process::Command::new(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(command.get_current_dir().expect("a world's command has a folder"))
            .spawn(pts)
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let (mut output, keyboard) = pty.into_split();
        let (keyboard, display) = (Arc::new(Mutex::new(keyboard)), watch::Sender::<Display>::default());
        let (input, shown) = (keyboard.clone(), display.clone());
        let reader = tokio::spawn(async move {
            let mut parser = vt100::Parser::new_with_callbacks(ROWS, COLUMNS, 0, Answers::default());
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer).await {
                parser.process(&buffer[..length]);
                let answers = std::mem::take(&mut parser.callbacks_mut().0);
                // A program may exit without waiting for its answer.
                input.lock().await.write_all(answers.as_bytes()).await.ok();
                shown.send_modify(|display| display.text = parser.screen().contents());
            }
            shown.send_modify(|display| display.closed = true);
        });
        Self { keyboard, display, child: Mutex::new(child), _reader: AbortOnDropHandle::new(reader) }
    }

    pub fn screen(&self) -> String {
        self.display.borrow().text.trim_end().to_owned()
    }

    pub async fn type_text(&self, text: &str) {
        self.keyboard.lock().await.write_all(text.as_bytes()).await.expect("the terminal is open");
    }

    pub async fn press(&self, key: Key) {
        let sequence = match key {
            Key::Enter => "\r",
            Key::Escape => "\x1b",
            Key::Tab => "\t",
            Key::Backspace => "\x7f",
            Key::Up => "\x1b[A",
            Key::Down => "\x1b[B",
            Key::Ctrl(letter) => &char::from(letter as u8 & 0x1f).to_string(),
        };
        self.type_text(sequence).await;
    }

    /// Enters a line in the Codex terminal UI. It is pasted, because there Enter after fast typing is a line break.
    pub async fn submit(&self, line: &str) {
        self.type_text(&format!("\x1b[200~{line}\x1b[201~")).await;
        // The UI draws a shell command's `!` apart.
        self.wait_for_text(line.trim_start_matches(['!', ' '])).await;
        self.press(Key::Enter).await;
    }

    /// Waits for a dialog that shows `text`, and presses `key` until it goes: the Codex terminal UI drops a key that
    /// comes just as a dialog opens. `text` must be in this dialog only, not in the next one or in the transcript.
    pub async fn answer(&self, text: &str, key: Key) {
        self.wait_for_text(text).await;
        let keep_pressing = async {
            loop {
                self.press(key).await;
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        };
        let what = format!("the end of the dialog with {text:?}");
        tokio::select! {
            biased;
            () = self.wait_until(&what, |screen| !screen.contains(text)) => {}
            () = keep_pressing => {}
        }
    }

    pub async fn wait_for_text(&self, text: &str) {
        self.wait_until(&format!("{text:?}"), |screen| screen.contains(text)).await;
    }

    pub async fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) {
        let settled = watch_for(&self.display, |display| {
            let holds = holds(&display.text);
            (holds || display.closed).then_some(holds)
        });
        assert!(settled.await == Some(true), "the terminal never showed {what}:\n{}", self.screen());
    }

    pub async fn pid(&self) -> u32 {
        self.child.lock().await.id().expect("the program is running")
    }

    pub async fn exit_status(&self) -> ExitStatus {
        let exited = tokio::time::timeout(DEADLINE, async { self.child.lock().await.wait().await.unwrap() }).await;
        exited.unwrap_or_else(|_| panic!("the program did not exit:\n{}", self.screen()))
    }
}

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        c: char,
    ) {
        match (prefix, params, c) {
            (None, [[6]], 'n') => {
                let (row, column) = screen.cursor_position();
                self.0 += &format!("\x1b[{};{}R", row + 1, column + 1);
            }
            // Programs ask what the terminal is last, and take the answer to mean that other queries are unsupported.
            (None, _, 'c') => self.0 += "\x1b[?62c",
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        match params {
            [b"10", b"?"] => self.0 += "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
            [b"11", b"?"] => self.0 += "\x1b]11;rgb:0000/0000/0000\x1b\\",
            _ => {}
        }
    }
}
