//! A program that runs beside the test, such as a listener.

use std::process::{ExitStatus, Stdio};

use futures_util::{StreamExt, stream};
use tokio::{
    process::{Child, Command},
    sync::watch,
};

use crate::{client::lines, wait::watch_for, within_deadline};

/// Runs until it is killed or its [`World`](crate::World) ends.
pub struct Background {
    pub pid: u32,
    child: Child,
    output: watch::Sender<Output>,
}

#[derive(Default)]
struct Output {
    lines: Vec<String>,
    ended: bool,
}

impl Background {
    pub fn spawn(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.as_std()));
        let mut both = stream::select(lines(child.stdout.take().unwrap()), lines(child.stderr.take().unwrap()));
        let output = watch::Sender::<Output>::default();
        let recorded = output.clone();
        tokio::spawn(async move {
            while let Some(line) = both.next().await {
                recorded.send_modify(|output| output.lines.push(line));
            }
            recorded.send_modify(|output| output.ended = true);
        });
        Self { pid: child.id().unwrap(), child, output }
    }

    /// Its stdout and stderr so far.
    pub fn output(&self) -> String {
        self.output.borrow().lines.join("\n")
    }

    /// Waits for a line of stdout or stderr that holds `text`, and returns it.
    pub async fn line_with(&self, text: &str) -> String {
        let found = watch_for(&self.output, |output| {
            let line = output.lines.iter().find(|line| line.contains(text)).cloned();
            (line.is_some() || output.ended).then_some(line)
        });
        found.await.flatten().unwrap_or_else(|| panic!("the program did not print {text:?}:\n{}", self.output()))
    }

    /// Like [`Background::line_with`], but each line that it prints renews the deadline.
    pub async fn line_while_printing(&self, text: &str) -> String {
        for index in 0.. {
            let next = watch_for(&self.output, |output| {
                let line = output.lines.get(index).cloned();
                (line.is_some() || output.ended).then_some(line)
            });
            match next.await.flatten() {
                Some(line) if line.contains(text) => return line,
                Some(_) => {}
                None => break,
            }
        }
        panic!("the program did not print {text:?}:\n{}", self.output())
    }

    /// The first `ws://IP:PORT` that it prints, which tells the port of a listener on port 0.
    pub async fn ws_url(&self) -> String {
        let line = self.line_with("ws://").await;
        let (_, rest) = line.split_once("ws://").unwrap();
        let address = String::from_iter(rest.chars().take_while(|c| c.is_ascii_digit() || ".:".contains(*c)));
        format!("ws://{}", address.trim_end_matches(['.', ':']))
    }

    /// Waits with no deadline, for a program that a person uses.
    pub async fn ended(&mut self) {
        self.child.wait().await.unwrap();
    }

    pub async fn exit_status(&mut self) -> ExitStatus {
        within_deadline("the program to exit", self.child.wait()).await.unwrap()
    }
}
