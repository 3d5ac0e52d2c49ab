//! What a gateway is not to see of this machine. All of this reads the disk.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use tieline_config::Config;

use crate::{Context, claude::real_path};

/// Where common programs keep logins, in the user's home. A shell's files set the variables that a command is denied.
const LOGINS: &str = ".aws .azure .claude.json .config/gcloud .config/gh .docker/config.json .git-credentials .gnupg \
    .kube .netrc .npmrc .pypirc .ssh .cargo/credentials .cargo/credentials.toml .config/git/credentials .pgpass \
    .password-store .local/share/keyrings .mozilla .config/chromium .config/google-chrome \
    .bash_history .bash_profile .bashrc .profile .zprofile .zsh_history .zshenv .zshrc .config/fish .local/share/fish";
const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL"];

fn homes(Context { environment, home, .. }: &Context) -> [PathBuf; 3] {
    [home.path().into(), environment.claude_home(), environment.codex_home()]
}

/// Whether a folder has the user's home in it, or an agent's, or ours. `folder` has no link in it.
pub fn holds_a_home(context: &Context, folder: &Path) -> bool {
    let mut homes = homes(context).into_iter().chain([context.environment.user_home()]);
    homes.any(|home| real_path(&home).is_some_and(|home| home.starts_with(folder)))
}

/// Those that a sandboxed command cannot read.
pub fn files(context: &Context, config: &Config) -> Vec<PathBuf> {
    let of_gateways = config.gateways.values().flat_map(|gateway| &gateway.token_file);
    let named = of_gateways.chain(config.profiles.values().flat_map(|profile| &profile.env_file));
    let logins = LOGINS.split_whitespace().map(|name| context.environment.user_home().join(name));
    named.map(|file| context.environment.expand_home(file)).chain(logins).chain(homes(context)).collect()
}

/// The client's variables, without those that look like secrets or are known to be.
pub fn other_variables(context: &Context, config: &Config) -> BTreeMap<String, String> {
    let of_gateways = config.gateways.values().flat_map(|gateway| &gateway.token_env);
    let named = Vec::from_iter(of_gateways.chain(config.endpoints.values().flat_map(|endpoint| &endpoint.token_env)));
    let mut variables = context.environment.variables().clone();
    variables.retain(|name, value| {
        let (upper, url) = (name.to_uppercase(), reqwest::Url::parse(value));
        let sounds_secret = SECRET_WORDS.iter().any(|word| upper.contains(word)) || upper.ends_with("_PAT");
        !(sounds_secret || named.contains(&name) || url.is_ok_and(|url| url.password().is_some()))
    });
    variables
}
