//! The parts of `config.toml` that a settings page edits, and the user's templates.
//!
//! Nothing here yields between reading a file and replacing it, so two clients cannot undo each other's change.

use tieline_config::{Config, Home, templates};
use tieline_protocol::{
    Error,
    methods::{
        Empty, EndpointDeleteParams, EndpointEntry, EndpointSaveParams, Preferences, PreferencesResponse, Template,
        TemplateChangeParams,
    },
};

use crate::Result;

const MAX_TEMPLATE_BYTES: usize = 100_000;

pub fn read(home: &Home) -> Result<PreferencesResponse> {
    let Config { model, fallback_model, keep_agent, endpoints, .. } = Config::load(home)?;
    let endpoints = endpoints.into_iter().map(|(name, endpoint)| EndpointEntry {
        name,
        base_url: endpoint.base_url,
        models: endpoint.models.unwrap_or_default(),
        tools: endpoint.tools,
        token_env: endpoint.token_env,
        has_token: endpoint.saved_token.is_some(),
    });
    let preferences = Preferences { model, fallback_model, keep_agent };
    Ok(PreferencesResponse { path: home.config(), preferences, endpoints: endpoints.collect() })
}

pub fn write(home: &Home, preferences: &Preferences) -> Result<Empty> {
    Config::save_preferences(home, preferences)?;
    Ok(Empty {})
}

pub fn save_endpoint(home: &Home, endpoint: &EndpointSaveParams) -> Result<Empty> {
    if !["http://", "https://"].iter().any(|scheme| endpoint.base_url.starts_with(scheme)) {
        return Err(Error::invalid("baseUrl: it is no URL; write it as http://127.0.0.1:8080/v1"));
    }
    Config::save_endpoint(home, endpoint)?;
    Ok(Empty {})
}

pub fn delete_endpoint(home: &Home, EndpointDeleteParams { name }: EndpointDeleteParams) -> Result<Empty> {
    Config::delete_endpoint(home, &name)?;
    Ok(Empty {})
}

pub fn list_templates(home: &Home) -> Result<Vec<Template>> {
    Ok(templates::load(home)?.into_iter().map(|(name, text)| Template { name, text }).collect())
}

pub fn change_template(
    home: &Home,
    TemplateChangeParams { remove, add }: TemplateChangeParams,
) -> Result<Vec<Template>> {
    if let Some(Template { name, text }) = &add {
        if name.trim().is_empty() || text.trim().is_empty() || name.len() + text.len() > MAX_TEMPLATE_BYTES {
            return Err(Error::invalid("a template needs a name and a text, of at most 100 KB together"));
        }
        if remove.as_ref() != Some(name) && templates::load(home)?.contains_key(name) {
            return Err(Error::invalid(format_args!(
                "there is a template called {name:?} already; choose another name"
            )));
        }
    }
    templates::change(home, remove.as_deref(), add.as_ref())?;
    list_templates(home)
}
