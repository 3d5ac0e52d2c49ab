//! What a settings page writes. Tokens stay out of `config.toml`, so that it can be shared.

use std::collections::BTreeMap;

use serde::Deserialize;
use tieline_protocol::methods::{EndpointSaveParams, Preferences};
use toml_edit::{Array, Item, value};

use crate::{Config, Error, Home, SavedToken, file};

/// An entry of `tokens.toml`. With no `token`, that is in the keyring.
#[derive(Deserialize)]
struct Saved {
    base_url: String,
    token: Option<String>,
}

impl Config {
    /// Gives each endpoint the token that was saved for its name and URL.
    pub(crate) fn load_tokens(&mut self, home: &Home) -> Result<(), Error> {
        if !self.endpoints.is_empty() {
            for (name, saved) in file::read::<BTreeMap<String, Saved>>(&home.tokens())? {
                if let Some(endpoint) = self.endpoints.get_mut(&name).filter(|found| found.base_url == saved.base_url) {
                    endpoint.saved_token = Some(saved.token.map_or(SavedToken::InKeyring, SavedToken::InFile));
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
            file::set(document, &["model"], model.as_ref().map_or(Item::None, value))?;
            file::set(document, &["fallback_model"], fallback_model.as_ref().map_or(Item::None, value))?;
            file::set(document, &["keep_agent"], if *keep_agent { value(true) } else { Item::None })
        })
    }

    pub fn check_endpoint_name(home: &Home, name: &str) -> Result<(), Error> {
        Self::check_name(home, name, Self::load(home)?.profiles.contains_key(name))
    }

    /// `token` is what [`KeyringEntry::keep`](crate::KeyringEntry::keep) made of the endpoint's, if it has a new one.
    pub fn save_endpoint(home: &Home, endpoint: &EndpointSaveParams, token: Option<SavedToken>) -> Result<(), Error> {
        let EndpointSaveParams { name, base_url, models, tools, .. } = endpoint;
        if let Some(token) = token {
            file::edit(&home.tokens(), |document| {
                let secret = if let SavedToken::InFile(secret) = token { value(secret) } else { Item::None };
                file::set(document, &[name, "base_url"], value(base_url))?;
                file::set(document, &[name, "token"], secret)
            })?;
        }
        file::edit(&home.config(), |document| {
            let models = if models.is_empty() { Item::None } else { value(Array::from_iter(models)) };
            let keys = [("base_url", value(base_url)), ("models", models), ("tools", value(*tools))];
            keys.into_iter().try_for_each(|(key, item)| file::set(document, &["endpoints", name, key], item))
        })
    }

    pub fn delete_endpoint(home: &Home, name: &str) -> Result<(), Error> {
        file::edit(&home.config(), |document| file::set(document, &["endpoints", name], Item::None))
    }

    pub fn forget_token(home: &Home, name: &str) -> Result<(), Error> {
        file::edit(&home.tokens(), |document| file::set(document, &[name], Item::None))
    }
}
