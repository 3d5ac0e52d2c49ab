//! Programs that run inside a world.

use std::{
    ffi::OsStr,
    process::{ExitStatus, Stdio},
};

use serde_json::Value;
use tokio::process::Command;

use super::World;
use crate::{pinned, within_deadline};

/// A command that has run to its end.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// Any program, in the project, with the world's environment and nothing else.
    pub fn command(&self, program: impl AsRef<OsStr>, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        // A test may have deleted the project.
        let folder = if self.project.is_dir() { &self.project } else { &self.root };
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&self.environment).current_dir(folder);
        command
    }

    pub fn tieline(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.command(&self.binary, args)
    }

    /// The pinned `claude`, whatever stands in its place on `PATH`.
    pub fn claude(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.command(pinned::claude(), args)
    }

    /// The pinned `codex`, whatever stands in its place on `PATH`.
    pub fn codex(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.command(pinned::codex(), args)
    }

    /// Runs `tieline` to its end, with no input.
    pub async fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Ran {
        Ran::of(self.tieline(args).stdin(Stdio::null())).await
    }
}

impl Ran {
    /// Runs any command to its end.
    pub async fn of(command: &mut Command) -> Self {
        let what = format!("{:?} {:?}", command.as_std().get_program(), command.as_std().get_args());
        let output = within_deadline(&what, command.output()).await;
        let output = output.unwrap_or_else(|error| panic!("cannot run {what}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Its stdout. Fails the test unless the command succeeded.
    pub fn success(self) -> String {
        assert!(self.status.success(), "the command failed: {self:?}");
        self.stdout
    }

    /// Its stderr. Fails the test if the command succeeded.
    pub fn failure(self) -> String {
        assert!(!self.status.success(), "the command succeeded: {self:?}");
        self.stderr
    }

    /// Its stdout as JSON. Fails the test unless the command succeeded.
    pub fn json(self) -> Value {
        let stdout = self.success();
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error} in {stdout}"))
    }
}
