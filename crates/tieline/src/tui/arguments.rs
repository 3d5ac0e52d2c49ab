//! The few of Codex's arguments that tieline has to know about.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};

use crate::{overrides::feature, usage_error};

pub struct CodexArguments {
    pub passed_on: Vec<String>,
    /// Where a new thread works.
    pub folder: PathBuf,
    /// A remote UI keeps most of its `-c` pairs to itself, so the hub is told too.
    pub overrides: Vec<String>,
}

impl CodexArguments {
    pub fn read(mut arguments: Vec<String>) -> anyhow::Result<Self> {
        let values = |names: &'static [&str]| values_of(&arguments, names);
        if !values(&["--remote"]).is_empty() {
            return Err(usage_error("`tieline tui` sets --remote itself; run `codex` to use another server"));
        }
        let chosen = values(&["-C", "--cd"]).pop().unwrap_or(".");
        let unusable = |cause| anyhow!("cannot work in {chosen}: {cause}; give -C a folder that exists");
        let folder = std::fs::canonicalize(chosen).map_err(unusable)?;
        ensure!(folder.is_dir(), "{chosen} is not a folder; give -C a folder that exists");

        let mut overrides = Vec::from_iter(values(&["-c", "--config"]).into_iter().map(str::to_owned));
        overrides.extend(values(&["--enable"]).iter().map(|name| feature(name, true)));
        overrides.extend(values(&["--disable"]).iter().map(|name| feature(name, false)));
        // On a remote server the UI looks among one folder's threads only if it is told the folder.
        let has = |word: &str| arguments.iter().any(|argument| argument == word);
        let looks_for_thread =
            (has("resume") || has("fork")) && (has("--last") || arguments.len() == 1) && !has("--all");
        if looks_for_thread && values(&["-C", "--cd"]).is_empty() {
            arguments.splice(..0, ["-C".to_owned(), folder.to_string_lossy().into_owned()]);
        }
        Ok(Self { passed_on: arguments, folder, overrides })
    }
}

/// The values of one option, written as `-c V`, `-cV`, `-c=V`, `--config V` or `--config=V`.
fn values_of<'a>(arguments: &'a [String], names: &[&str]) -> Vec<&'a str> {
    let mut options = arguments.iter().map(String::as_str).take_while(|argument| *argument != "--");
    let mut values = Vec::new();
    while let Some(argument) = options.next() {
        values.extend(names.iter().find_map(|name| match argument.strip_prefix(name)? {
            "" => options.next(),
            rest => rest.strip_prefix('=').or((!name.starts_with("--")).then_some(rest)),
        }));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_found_in_each_spelling_and_not_in_a_prompt() {
        let arguments = ["-c", "a", "-cb", "-c=c", "--config", "d", "--config=e=1", "--configure", "x -c", "--", "-cy"];
        assert_eq!(values_of(&arguments.map(str::to_owned), &["-c", "--config"]), ["a", "b", "c", "d", "e=1"]);
    }
}
