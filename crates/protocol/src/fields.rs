use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Error, parse_params};

/// JSON that is kept as text, and is cheap to clone.
pub type Json = Arc<RawValue>;

/// Encodes a value whose maps have string keys, which is true of every type in this workspace.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> Json {
    serde_json::value::to_raw_value(value).expect("maps have string keys and paths are UTF-8").into()
}

/// A JSON object split one level deep, so that a field can be changed and the others passed on as they came.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Fields(BTreeMap<String, Json>);

impl Fields {
    /// The fields of `object`. Anything that is not an object has none.
    pub fn of(object: &(impl Serialize + ?Sized)) -> Self {
        Self::split(&to_json(object))
    }

    /// Like [`Fields::of`], for JSON that is already text.
    pub fn split(object: &RawValue) -> Self {
        serde_json::from_str(object.get()).unwrap_or_default()
    }

    /// The field, if it is there and is a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    /// Removes the field, and returns it if it is a `T`.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.remove(name)?.get()).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn set(&mut self, name: &str, value: impl Serialize) {
        self.0.insert(name.to_owned(), to_json(&value));
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.set(name, value);
        self
    }

    /// Lays `other` over these fields.
    #[must_use]
    pub fn merged(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Keeps the fields for which `keep` is true, given the name and the value.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &RawValue) -> bool) {
        self.0.retain(|name, value| keep(name, value));
    }

    /// Reads the whole object as a `T`; the error names the field at fault.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        parse_params(&to_json(self))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = BTreeMap::<String, Box<RawValue>>::deserialize(deserializer)?;
        Ok(Self(fields.into_iter().map(|(name, value)| (name, value.into())).collect()))
    }
}
