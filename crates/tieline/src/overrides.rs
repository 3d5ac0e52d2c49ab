/// Codex's flags for changing a setting. Its clients put them on both sides of the subcommand, and a global clap
/// argument would keep only one side's, so each level has its own.
#[derive(clap::Args)]
pub struct Overrides {
    /// Override one of Codex's settings, such as `model` or `sandbox_mode`
    #[arg(short = 'c', long = "config", value_name = "KEY=VALUE", value_parser = pair)]
    config: Vec<String>,
    /// The same as `-c features.FEATURE=true`
    #[arg(long, value_name = "FEATURE")]
    enable: Vec<String>,
    /// The same as `-c features.FEATURE=false`
    #[arg(long, value_name = "FEATURE")]
    disable: Vec<String>,
}

impl Overrides {
    /// A later pair wins over an earlier one.
    pub fn into_pairs(self) -> Vec<String> {
        let features = |names: Vec<String>, on: bool| names.into_iter().map(move |name| feature(&name, on));
        self.config.into_iter().chain(features(self.enable, true)).chain(features(self.disable, false)).collect()
    }
}

pub fn feature(name: &str, on: bool) -> String {
    format!("features.{name}={on}")
}

fn pair(text: &str) -> Result<String, &'static str> {
    match text.split_once('=') {
        Some((key, _)) if !key.trim().is_empty() => Ok(text.to_owned()),
        _ => Err("write it as KEY=VALUE"),
    }
}
