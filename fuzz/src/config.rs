//! `config.toml`, Codex's own settings, and `-c` overrides.

use tieline_config::{ClientSettings, Config, Environment, Home};

pub fn read(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let variables = ["HOME", "TIELINE_HOME"].map(|name| (name.to_owned(), folder.path().display().to_string()));
    let environment = Environment::new(variables.into());
    let home = Home::locate(&environment);
    std::fs::write(home.config(), input).unwrap();
    if Config::load(&home).is_ok() && tieline_config::set_trusted(&home, folder.path(), true).is_ok() {
        Config::load(&home).expect("an edit keeps the file readable");
    }

    let mut overridden = ClientSettings::default();
    String::from_utf8_lossy(input).lines().for_each(|pair| drop(overridden.set_override(pair)));
    overridden.thread_defaults().ok();
}
