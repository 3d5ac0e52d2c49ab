//! Prompts that the user keeps for reuse: `templates.toml` in the home, with one key for each.

use std::collections::BTreeMap;

use tieline_protocol::methods::Template;

use crate::{Error, Home, file};

pub fn load(home: &Home) -> Result<BTreeMap<String, String>, Error> {
    file::read(&home.templates())
}

pub fn change(home: &Home, remove: Option<&str>, add: Option<&Template>) -> Result<(), Error> {
    file::edit(&home.templates(), |document| {
        remove.and_then(|name| document.remove(name));
        add.map_or(Ok(()), |Template { name, text }| file::set(document, &[name], toml_edit::value(text)))
    })
}
