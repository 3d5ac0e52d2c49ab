//! An endpoint's saved token, in the system's keyring where there is one.
//!
//! The keyring is reached through its own command, in the client's environment, because the hub's may have no session.
//! These calls block, perhaps while a person unlocks it.

use std::{
    fmt,
    io::Write,
    process::{Command, Stdio},
};

use crate::Environment;

#[derive(Clone, PartialEq)]
pub enum SavedToken {
    InKeyring,
    InFile(String),
}

impl fmt::Debug for SavedToken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[token]")
    }
}

/// The keyring's entry for one endpoint at one URL.
pub struct KeyringEntry {
    environment: Environment,
    account: String,
}

impl KeyringEntry {
    pub fn new(environment: &Environment, name: &str, base_url: &str) -> Self {
        Self { environment: environment.clone(), account: format!("{name} {base_url}") }
    }

    /// Puts `token` in the keyring, if that then gives it back.
    pub fn keep(&self, token: String) -> SavedToken {
        if cfg!(target_os = "macos") {
            // An argument could be seen by other users, so the command goes in on stdin.
            let command = format!("add-generic-password -U -s tieline -a {:?} -w {token:?}\n", self.account);
            self.run("security", &["-i"], &command);
        } else {
            self.run(
                "secret-tool",
                &["store", "--label=tieline", "service", "tieline", "account", &self.account],
                &token,
            );
        }
        if self.read().as_ref() == Some(&token) { SavedToken::InKeyring } else { SavedToken::InFile(token) }
    }

    pub fn read(&self) -> Option<String> {
        self.look_up(&["find-generic-password", "-w"], "lookup")
    }

    pub fn clear(&self) {
        self.look_up(&["delete-generic-password"], "clear");
    }

    fn look_up(&self, on_macos: &[&str], elsewhere: &str) -> Option<String> {
        match cfg!(target_os = "macos") {
            true => self.run("security", &[on_macos, &["-s", "tieline", "-a", &self.account]].concat(), ""),
            false => self.run("secret-tool", &[elsewhere, "service", "tieline", "account", &self.account], ""),
        }
    }

    fn run(&self, program: &str, args: &[&str], input: &str) -> Option<String> {
        let mut command = Command::new(self.environment.executables(program).next()?);
        command.args(args).env_clear().envs(self.environment.variables());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        child.stdin.take()?.write_all(input.as_bytes()).ok();
        let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    }
}
