//! `tieline ui`, and the scripts in `web/browser` that use it in Chromium.

use std::{env, path::PathBuf};

use crate::{Background, World, pinned};

const CHROMIUM: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const CHROME_ON_MACOS: &str = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

pub fn chromium() -> Option<PathBuf> {
    CHROMIUM.into_iter().chain([CHROME_ON_MACOS]).find_map(on_path)
}

/// A running `tieline ui`.
pub struct Ui {
    /// With the token.
    pub url: String,
    pub process: Background,
}

/// A running script. It prints a line for each step that it has passed.
pub struct Browser(Background);

impl World {
    /// Serves a folder or a workspace file.
    pub async fn ui(&self, workspace: &str) -> Ui {
        let process = Background::spawn(&mut self.tieline(["ui", workspace, "--no-open", "--port", "0"]));
        Ui { url: process.line_with("http://").await, process }
    }

    /// Runs `web/browser/SCRIPT.js` in the project, with the page's URL and then `args`.
    pub fn browse(&self, ui: &Ui, script: &str, args: &[&str]) -> Browser {
        let script = pinned::workspace().join(format!("web/browser/{script}.js"));
        let mut command = self.command(on_path("node").expect("Node.js is on PATH"), [script]);
        let chromium = chromium().expect("Chromium is on PATH; `cargo xtask fetch` installs it");
        command.arg(&ui.url).args(args).env("CHROMIUM", chromium);
        // Chromium keeps a socket there, and the world's own folder makes too long a path for one.
        command.env("TMPDIR", "/tmp");
        command.envs(["SCREENSHOTS", "PAGE"].into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
        Browser(Background::spawn(&mut command))
    }
}

impl Browser {
    /// Waits until the script has printed a line that holds `text`, and returns it.
    pub async fn reached(&self, text: &str) -> String {
        self.0.line_while_printing(text).await
    }

    /// Fails the test unless the script runs to its end.
    pub async fn finished(mut self) {
        self.reached("all steps passed").await;
        assert!(self.0.exit_status().await.success(), "{}", self.0.output());
    }
}
