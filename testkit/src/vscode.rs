//! VS Code, as code-server, with the packaged extension installed.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::{Background, Ran, Ui, World, pinned};

impl World {
    /// A folder in here with a `package.json` is an installed extension, if it is written before VS Code starts.
    pub fn vscode_extensions(&self) -> PathBuf {
        self.home.join("extensions")
    }

    /// Opens a workspace file, with these of the user's settings.
    pub async fn vscode(&self, workspace: &Path, mut settings: Value) -> Ui {
        let quiet = json!({
            "chat.disableAIFeatures": true,
            "extensions.autoCheckUpdates": false,
            "extensions.ignoreRecommendations": true,
            "git.enabled": false,
            "json.schemaDownload.enable": false,
            "remote.autoForwardPorts": false,
            "telemetry.telemetryLevel": "off",
            "terminal.integrated.gpuAcceleration": "off",
            "workbench.enableExperiments": false,
            "workbench.startupEditor": "none",
        });
        settings.as_object_mut().unwrap().extend(quiet.as_object().unwrap().clone());
        self.write(self.home.join("vscode/User/settings.json"), settings.to_string());
        let vsix = pinned::vsix();
        assert!(vsix.exists(), "{} is missing: run `cargo xtask extension`", vsix.display());
        Ran::of(self.code_server().arg("--install-extension").arg(vsix)).await.success();

        let mut command = self.code_server();
        let process = Background::spawn(command.args(["--bind-addr", "127.0.0.1:0", "--auth", "none"]));
        let listening = process.line_with("listening on http://").await;
        let address = listening.rsplit(' ').next().unwrap();
        Ui { url: format!("{address}?workspace={}", workspace.display()), process }
    }

    fn code_server(&self) -> Command {
        let prefix = pinned::code_server();
        let mut command = self.command(prefix.join("bin/node"), [prefix.join("share/code-server/out/node/entry.js")]);
        command.args(["--disable-telemetry", "--disable-update-check", "--disable-proxy"]);
        command.args([OsStr::new("--user-data-dir"), self.home.join("vscode").as_ref()]);
        command.args([OsStr::new("--extensions-dir"), self.vscode_extensions().as_ref()]);
        // The second keeps it from taking a login shell's `PATH` in place of the world's.
        command.env("EXTENSIONS_GALLERY", "{}").env("VSCODE_CLI", "1");
        command
    }
}
