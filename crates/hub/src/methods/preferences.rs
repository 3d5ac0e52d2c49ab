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
    Config::check_endpoint_name(&context.home, name)?;
    let earlier = Config::load(&context.home)?.endpoints.remove(name);
    replace_token(context, name, earlier, Some(base_url), token.as_deref()).await?;
    Config::save_endpoint(&context.home, &endpoint)?;
    Ok(Empty {})
}

pub async fn delete_endpoint(context: &Context, EndpointDeleteParams { name }: EndpointDeleteParams) -> Result<Empty> {
    let earlier = Config::load(&context.home)?.endpoints.remove(&name);
    replace_token(context, &name, earlier, None, None).await?;
    Config::delete_endpoint(&context.home, &name)?;
    Ok(Empty {})
}

/// With no `token`, the saved one stays for as long as the URL does. The empty one removes it.
pub async fn replace_token(
    context: &Context,
    name: &str,
    earlier: Option<Endpoint>,
    base_url: Option<&str>,
    token: Option<&str>,
) -> Result<()> {
    if base_url.is_some_and(|url| !["http://", "https://"].iter().any(|scheme| url.starts_with(scheme))) {
        return Err(Error::invalid("baseUrl: it is no URL; write it as http://127.0.0.1:8080/v1"));
    }
    if let Some(earlier) = earlier.filter(|earlier| token.is_some() || base_url != Some(&earlier.base_url)) {
        if earlier.saved_token == Some(SavedToken::InKeyring) {
            let entry = KeyringEntry::new(&context.environment, name, &earlier.base_url);
            blocking(move || entry.clear()).await?;
        }
        Config::forget_token(&context.home, name)?;
    }
    if let Some((url, token)) = base_url.zip(token.map(str::trim).filter(|token| !token.is_empty())) {
        let (entry, token) = (KeyringEntry::new(&context.environment, name, url), token.to_owned());
        Config::save_token(&context.home, name, url, blocking(move || entry.keep(token)).await?)?;
    }
    Ok(())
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
