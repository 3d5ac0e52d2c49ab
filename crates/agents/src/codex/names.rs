//! Where Codex's names for a thread and a model differ from ours.

use serde_json::value::RawValue;
use tieline_protocol::{Fields, Json, SessionId, Settings, Thread, ThreadId};

#[derive(Clone, Debug, Default)]
pub struct Names {
    /// Codex's thread and ours, where they differ. A subagent has its root's, which its messages can mention.
    renamed: Option<(SessionId, ThreadId)>,
    /// The endpoint whose models we call `NAME/MODEL`.
    endpoint: Option<String>,
}

impl Names {
    pub fn new(endpoint: Option<String>) -> Self {
        Self { renamed: None, endpoint }
    }

    pub fn rename(&mut self, native: &SessionId, ours: Option<ThreadId>) {
        self.renamed = ours.filter(|ours| ours.as_str() != native.as_str()).map(|ours| (native.clone(), ours));
    }

    /// `json` with our thread id at every depth. Inside a string the quotes are escaped, so no text is changed.
    pub fn with_our_ids(&self, json: Json) -> Json {
        self.replace_id(json, &["hreadId\":", "hread\":{\"id\":"])
    }

    fn replace_id(&self, json: Json, keys: &[&str]) -> Json {
        let Some((native, ours)) = &self.renamed else { return json };
        let replace =
            |text: String, key: &&str| text.replace(&format!("{key}\"{native}\""), &format!("{key}\"{ours}\""));
        RawValue::from_string(keys.iter().fold(json.get().to_owned(), replace)).map_or(json, Json::from)
    }

    pub fn our_thread(&self, json: Json) -> serde_json::Result<Thread> {
        let mut thread: Thread = serde_json::from_str(self.replace_id(json, &["id\":", "Id\":"]).get())?;
        if let Some(name) = &self.endpoint {
            thread.model = thread.model.map(|model| format!("{name}/{model}"));
            thread.model_provider.clone_from(name);
        }
        Ok(thread)
    }

    pub fn our_settings(&self, mut settings: Settings) -> Settings {
        if let Some(name) = &self.endpoint {
            settings.model = format!("{name}/{}", settings.model);
            settings.collaboration_mode.settings.model.clone_from(&settings.model);
            settings.model_provider.clone_from(name);
        }
        settings
    }

    /// `params` with the model as the endpoint names it.
    pub fn with_native_model(&self, mut params: Fields) -> Fields {
        let Some(name) = &self.endpoint else { return params };
        if let Some(model) = params.get::<String>("model").as_ref().and_then(|model| model.split_once('/'))
            && model.0 == name
        {
            params.set("model", model.1);
        }
        for nested in ["collaborationMode", "settings"] {
            if let Some(fields) = params.get(nested) {
                params.set(nested, self.with_native_model(fields));
            }
        }
        params
    }
}
