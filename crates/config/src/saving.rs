//! What a settings page writes. Tokens stay out of `config.toml`, so that it can be shared.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use tieline_protocol::methods::{EndpointSaveParams, Preferences, RunCommands, VoiceSettings};
use toml_edit::{Array, Item, value};

use crate::{Config, Environment, Error, Folder, Home, SavedToken, Voice, file};

/// An entry of `tokens.toml`. With no `token`, that is in the keyring.
#[derive(Deserialize)]
struct Saved {
    base_url: String,
    token: Option<String>,
}

impl Config {
    /// Gives each endpoint the token that was saved for its name and URL.
    pub(crate) fn load_tokens(&mut self, home: &Home) -> Result<(), Error> {
        if !self.endpoints.is_empty() || self.voice.base_url.is_some() {
            for (name, saved) in file::read::<BTreeMap<String, Saved>>(&home.tokens())? {
                let token = Some(saved.token.map_or(SavedToken::InKeyring, SavedToken::InFile));
                if let Some(endpoint) = self.endpoints.get_mut(&name).filter(|found| found.base_url == saved.base_url) {
                    endpoint.saved_token = token;
                } else if name == Voice::NAME && self.voice.base_url == Some(saved.base_url) {
                    self.voice.saved_token = token;
                }
            }
        }
        Ok(())
    }

    pub fn save_preferences(home: &Home, preferences: &Preferences) -> Result<(), Error> {
        let Preferences { model, fallback_model, keep_agent } = preferences;
        let has_new_model = Self::load(home)?.model != *model;
        file::edit(&home.config(), |document| {
            // The effort was chosen for the earlier model.
            if has_new_model {
                document.remove("effort");
            }
            file::set(document, &["model"], text_item(model.as_ref()))?;
            file::set(document, &["fallback_model"], text_item(fallback_model.as_ref()))?;
            file::set(document, &["keep_agent"], if *keep_agent { value(true) } else { Item::None })
        })
    }

    pub fn check_endpoint_name(home: &Home, name: &str) -> Result<(), Error> {
        let config = Self::load(home)?;
        let is_taken = !config.endpoints.contains_key(name) && config.agent_names().any(|other| other == name);
        Self::check_name(home, name, is_taken)
    }

    /// All but the token.
    pub fn save_endpoint(home: &Home, endpoint: &EndpointSaveParams) -> Result<(), Error> {
        let EndpointSaveParams { name, base_url, models, tools, .. } = endpoint;
        file::edit(&home.config(), |document| {
            let models = if models.is_empty() { Item::None } else { value(Array::from_iter(models)) };
            let keys = [("base_url", value(base_url)), ("models", models), ("tools", value(*tools))];
            keys.into_iter().try_for_each(|(key, item)| file::set(document, &["endpoints", name, key], item))
        })
    }

    /// `token` is what [`KeyringEntry::keep`](crate::KeyringEntry::keep) made of it.
    pub fn save_token(home: &Home, name: &str, base_url: &str, token: SavedToken) -> Result<(), Error> {
        file::edit(&home.tokens(), |document| {
            let secret = if let SavedToken::InFile(secret) = token { value(secret) } else { Item::None };
            file::set(document, &[name, "base_url"], value(base_url))?;
            file::set(document, &[name, "token"], secret)
        })
    }

    /// All but the token.
    pub fn save_voice(
        home: &Home,
        VoiceSettings { base_url, model, language, .. }: &VoiceSettings,
    ) -> Result<(), Error> {
        // The variable was named for the earlier server.
        let has_new_server = Self::load(home)?.voice.base_url != *base_url;
        file::edit(&home.config(), |document| {
            let mut keys = vec![("base_url", base_url), ("model", model), ("language", language)];
            keys.extend(has_new_server.then_some(("token_env", &None)));
            keys.into_iter().try_for_each(|(key, text)| file::set(document, &["voice", key], text_item(text.as_ref())))
        })
    }

    /// The entries of `folders` that name `cwd` itself, which has no link in its path.
    fn entries_for<'a>(
        &'a self,
        environment: &'a Environment,
        cwd: &'a Path,
    ) -> impl Iterator<Item = (&'a Path, &'a Folder)> {
        let entries = self.folders.iter().map(|(path, folder)| (path.as_path(), folder));
        entries.filter(move |(path, _)| environment.expand_home(path).canonicalize().is_ok_and(|real| real == cwd))
    }

    /// The user's own run and stop commands for `cwd`.
    pub fn run_commands(&self, environment: &Environment, cwd: &Path) -> (Option<String>, Option<String>) {
        let find = |key: fn(&Folder) -> Option<String>| self.entries_for(environment, cwd).find_map(|(_, at)| key(at));
        (find(|folder| folder.run.clone()), find(|folder| folder.stop.clone()))
    }

    pub fn save_run_commands(
        home: &Home,
        environment: &Environment,
        cwd: &Path,
        commands: Option<&RunCommands>,
    ) -> Result<(), Error> {
        let config = Self::load(home)?;
        let key = config.entries_for(environment, cwd).next().map_or(cwd, |(path, _)| path).to_string_lossy();
        file::edit(&home.config(), |document| {
            file::set(document, &["folders", &key, "run"], text_item(commands.map(|commands| &commands.run)))?;
            let stop = commands.and_then(|commands| commands.stop.as_ref());
            file::set(document, &["folders", &key, "stop"], text_item(stop))
        })
    }

    pub fn delete_endpoint(home: &Home, name: &str) -> Result<(), Error> {
        file::edit(&home.config(), |document| file::set(document, &["endpoints", name], Item::None))
    }

    pub fn forget_token(home: &Home, name: &str) -> Result<(), Error> {
        file::edit(&home.tokens(), |document| file::set(document, &[name], Item::None))
    }
}

fn text_item(text: Option<&String>) -> Item {
    text.map_or(Item::None, value)
}
