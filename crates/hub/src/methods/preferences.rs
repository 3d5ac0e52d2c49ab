//! The parts of `config.toml` that a settings page edits, and the user's templates.
//!
//! Nothing here yields between reading a file and replacing it, so two clients cannot undo each other's change.

use tieline_agents::Context;
use tieline_config::{Config, Endpoint, Home, KeyringEntry, SavedToken, templates};
use tieline_protocol::{
    Error,
    methods::{
        Empty, EndpointDeleteParams, EndpointEntry, EndpointSaveParams, Preferences, PreferencesResponse, Template,
        TemplateChangeParams,
    },
};

use crate::{Result, hub::blocking};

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

pub async fn save_endpoint(context: &Context, endpoint: EndpointSaveParams) -> Result<Empty> {
    let EndpointSaveParams { name, base_url, token, .. } = &endpoint;
    if !["http://", "https://"].iter().any(|scheme| base_url.starts_with(scheme)) {
        return Err(Error::invalid("baseUrl: it is no URL; write it as http://127.0.0.1:8080/v1"));
    }
    Config::check_endpoint_name(&context.home, name)?;
    forget_token(context, name, |earlier| token.is_some() || earlier.base_url != *base_url).await?;
    let entry = KeyringEntry::new(&context.environment, name, base_url);
    let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned);
    let saved = blocking(move || token.map(|token| entry.keep(token))).await?;
    Config::save_endpoint(&context.home, &endpoint, saved)?;
    Ok(Empty {})
}

pub async fn delete_endpoint(context: &Context, EndpointDeleteParams { name }: EndpointDeleteParams) -> Result<Empty> {
    forget_token(context, &name, |_| true).await?;
    Config::delete_endpoint(&context.home, &name)?;
    Ok(Empty {})
}

async fn forget_token(context: &Context, name: &str, when: impl Fn(&Endpoint) -> bool) -> Result<()> {
    let Some(endpoint) = Config::load(&context.home)?.endpoints.remove(name).filter(when) else { return Ok(()) };
    if endpoint.saved_token == Some(SavedToken::InKeyring) {
        let entry = KeyringEntry::new(&context.environment, name, &endpoint.base_url);
        blocking(move || entry.clear()).await?;
    }
    Ok(Config::forget_token(&context.home, name)?)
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
