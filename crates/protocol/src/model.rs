use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A row of the model menu.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub id: String,
    pub model: String,
    pub display_name: String,
    pub description: String,
    pub hidden: bool,
    pub is_default: bool,
    pub supported_reasoning_efforts: Vec<EffortOption>,
    pub default_reasoning_effort: String,
    pub input_modalities: Vec<String>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EffortOption {
    pub reasoning_effort: String,
    pub description: String,
}

impl Model {
    /// A model that takes text and images. With no efforts its default is `none`, which means "no setting".
    pub fn new(id: &str, display_name: &str, description: &str, efforts: &[String]) -> Self {
        let option = |effort: &String| EffortOption {
            reasoning_effort: effort.clone(),
            description: format!("Reasoning effort: {effort}"),
        };
        let default_effort = efforts.iter().find(|effort| *effort == "medium").or(efforts.first());
        Self {
            id: id.to_owned(),
            model: id.to_owned(),
            display_name: display_name.to_owned(),
            description: description.to_owned(),
            hidden: false,
            is_default: false,
            supported_reasoning_efforts: efforts.iter().map(option).collect(),
            default_reasoning_effort: default_effort.map_or("none", String::as_str).to_owned(),
            input_modalities: vec!["text".to_owned(), "image".to_owned()],
            rest: Map::new(),
        }
    }
}
