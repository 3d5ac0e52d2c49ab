//! What a settings page writes. Tokens go in a private file of their own, so that `config.toml` can be shared.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;
use tieline_protocol::methods::{EndpointSaveParams, Preferences};
use toml_edit::{Array, Item, value};

use crate::{Config, Error, Home, file};

/// A provider's token, which no log can show.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Token(String);

impl Token {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[token]")
    }
}

#[derive(Deserialize)]
struct Saved {
    base_url: String,
    token: Token,
}

impl Config {
    /// Gives each endpoint the token that was saved for its name and URL.
    pub(crate) fn load_tokens(&mut self, home: &Home) -> Result<(), Error> {
        if !self.endpoints.is_empty() {
            for (name, saved) in file::read::<BTreeMap<String, Saved>>(&home.tokens())? {
                if let Some(endpoint) = self.endpoints.get_mut(&name).filter(|found| found.base_url == saved.base_url) {
                    endpoint.saved_token = Some(saved.token);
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

    pub fn save_endpoint(home: &Home, endpoint: &EndpointSaveParams) -> Result<(), Error> {
        let EndpointSaveParams { name, base_url, models, tools, token } = endpoint;
        Self::check_name(home, name, Self::load(home)?.profiles.contains_key(name))?;
        match token.as_deref().map(str::trim) {
            Some("") => forget_token(home, name)?,
            Some(token) => file::edit(&home.tokens(), |document| {
                file::set(document, &[name, "base_url"], value(base_url))?;
                file::set(document, &[name, "token"], value(token))
            })?,
            None => {}
        }
        file::edit(&home.config(), |document| {
            let models = if models.is_empty() { Item::None } else { value(Array::from_iter(models)) };
            let keys = [("base_url", value(base_url)), ("models", models), ("tools", value(*tools))];
            keys.into_iter().try_for_each(|(key, item)| file::set(document, &["endpoints", name, key], item))
        })
    }

    pub fn delete_endpoint(home: &Home, name: &str) -> Result<(), Error> {
        forget_token(home, name)?;
        file::edit(&home.config(), |document| file::set(document, &["endpoints", name], Item::None))
    }
}

fn forget_token(home: &Home, name: &str) -> Result<(), Error> {
    file::edit(&home.tokens(), |document| file::set(document, &[name], Item::None))
}
