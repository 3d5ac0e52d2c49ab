//! The few of Codex's arguments that tieline has to know about.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use tieline_config::{ClientSettings, Environment, Home};
use tieline_protocol::to_json;

use crate::{overrides::feature, usage_error};

/// A remote UI refuses this setting and `--add-dir`, so only the hub is told of them.
const WRITABLE_ROOTS: &str = "sandbox_workspace_write.writable_roots";

pub struct CodexArguments {
    pub passed_on: Vec<String>,
    /// What `-C` names.
    pub chosen_folder: PathBuf,
    /// A remote UI keeps most of its `-c` pairs to itself, so the hub is told too.
    pub overrides: Vec<String>,
}

impl CodexArguments {
    pub fn read(mut arguments: Vec<String>) -> anyhow::Result<Self> {
        let values = |names: &'static [&str]| values_of(&arguments, names);
        if !values(&["--remote"]).is_empty() {
            return Err(usage_error("`tieline tui` sets --remote itself; run `codex` to use another server"));
        }
        let chosen_folder = values(&["-C", "--cd"]).pop().unwrap_or(".").into();
        let mut overrides = Vec::from_iter(values(&["-c", "--config"]).into_iter().map(str::to_owned));
        overrides.extend(values(&["--enable"]).iter().map(|name| feature(name, true)));
        overrides.extend(values(&["--disable"]).iter().map(|name| feature(name, false)));
        take_values(&mut arguments, &["-c", "--config"], |pair| pair.starts_with(WRITABLE_ROOTS));
        Ok(Self { passed_on: arguments, chosen_folder, overrides })
    }

    /// Turns each `--add-dir` into one more writable root, for a UI that works in `folder` on this machine.
    pub fn add_folders(&mut self, environment: &Environment, folder: &Path) -> anyhow::Result<()> {
        let added = take_values(&mut self.passed_on, &["--add-dir"], |_| true);
        if added.is_empty() {
            return Ok(());
        }
        let mut settings = ClientSettings::load(&Home::locate(environment), environment)?;
        self.overrides.iter().for_each(|pair| drop(settings.set_override(pair)));
        let mut roots: Vec<String> = settings.get(WRITABLE_ROOTS).unwrap_or_default();
        for name in added {
            let missing = |cause| anyhow!("cannot add {name}: {cause}; give --add-dir a folder that exists");
            roots.push(folder.join(&name).canonicalize().map_err(missing)?.to_string_lossy().into_owned());
        }
        self.overrides.push(format!("{WRITABLE_ROOTS}={}", to_json(&roots)));
        Ok(())
    }

    /// Where a new thread works, if that is on this machine.
    pub fn local_folder(&self) -> anyhow::Result<PathBuf> {
        let chosen = self.chosen_folder.display();
        let unusable = |cause| anyhow!("cannot work in {chosen}: {cause}; give -C a folder that exists");
        let folder = self.chosen_folder.canonicalize().map_err(unusable)?;
        ensure!(folder.is_dir(), "{chosen} is not a folder; give -C a folder that exists");
        Ok(folder)
    }

    /// The arguments for a UI that works in `folder`, which is the chosen one as its hub knows it.
    pub fn for_folder(self, folder: &Path) -> Vec<String> {
        let (mut arguments, folder) = (self.passed_on, folder.to_string_lossy());
        let Some((index, chosen)) = places_of(&arguments, &["-C", "--cd"]).pop() else {
            // On a remote server the UI looks among one folder's threads only if it is told the folder.
            let has = |word: &str| arguments.iter().any(|argument| argument == word);
            if (has("resume") || has("fork")) && (has("--last") || arguments.len() == 1) && !has("--all") {
                arguments.splice(..0, ["-C".to_owned(), folder.into_owned()]);
            }
            return arguments;
        };
        let option = &arguments[index][..arguments[index].len() - chosen.len()];
        arguments[index] = format!("{option}{folder}");
        arguments
    }
}

/// The values of one option, written as `-c V`, `-cV`, `-c=V`, `--config V` or `--config=V`.
fn values_of<'a>(arguments: &'a [String], names: &[&str]) -> Vec<&'a str> {
    places_of(arguments, names).into_iter().map(|(_, value)| value).collect()
}

/// Removes each use of an option whose value is `wanted`, and gives those values.
fn take_values(arguments: &mut Vec<String>, names: &[&str], wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let places = places_of(arguments, names).into_iter().filter(|(_, value)| wanted(value));
    let (indices, values): (Vec<_>, Vec<_>) = places.map(|(index, value)| (index, value.to_owned())).unzip();
    for (&index, value) in indices.iter().zip(&values).rev() {
        let stands_alone = arguments[index] == *value;
        arguments.drain(index - usize::from(stands_alone)..=index);
    }
    values
}

/// Each value with the index of the argument that it ends.
fn places_of<'a>(arguments: &'a [String], names: &[&str]) -> Vec<(usize, &'a str)> {
    let mut options = arguments.iter().map(String::as_str).take_while(|argument| *argument != "--").enumerate();
    let mut values = Vec::new();
    while let Some((index, argument)) = options.next() {
        values.extend(names.iter().find_map(|name| match argument.strip_prefix(name)? {
            "" => options.next(),
            rest => Some((index, rest.strip_prefix('=').or((!name.starts_with("--")).then_some(rest))?)),
        }));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chosen_folder_is_passed_on_as_the_hub_knows_it() {
        let passed = |line: &str| {
            let arguments = CodexArguments::read(line.split(' ').map(str::to_owned).collect());
            arguments.unwrap().for_folder("/far".as_ref()).join(" ")
        };
        assert_eq!(["-C ~/a go", "--cd=a", "resume"].map(passed), ["-C /far go", "--cd=/far", "-C /far resume"]);
        assert_eq!(passed(&format!("-c {WRITABLE_ROOTS}=[] -ca=b --config={WRITABLE_ROOTS}=[] go")), "-ca=b go");
    }

    #[test]
    fn an_option_is_found_in_each_spelling_and_not_in_a_prompt() {
        let arguments = ["-c", "a", "-cb", "-c=c", "--config", "d", "--config=e=1", "--configure", "x -c", "--", "-cy"];
        assert_eq!(values_of(&arguments.map(str::to_owned), &["-c", "--config"]), ["a", "b", "c", "d", "e=1"]);
    }
}
