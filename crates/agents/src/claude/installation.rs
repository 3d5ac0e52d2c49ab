//! Which `claude` runs, and in what environment.

use std::{collections::BTreeMap, path::PathBuf};

use sha2::{Digest, Sha256};
use tieline_config::{Environment, Profile, Program, Stamp};

/// They describe the Claude Code session that a client was started from, and would make ours pass for its child.
pub const OUTER_SESSION: [&str; 4] = ["CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID"];

#[derive(Clone, Debug)]
pub struct Installation {
    pub executable: PathBuf,
    pub environment: Environment,
}

impl Installation {
    /// Reads the profile's file, so call it off the runtime.
    pub fn find(client: &Environment, name: &str, profile: &Profile) -> Result<Self, String> {
        let in_profile = |cause: String| format!("profiles.{name} in config.toml: {cause}");
        let mut variables = client.variables().clone();
        variables.retain(|name, _| !OUTER_SESSION.contains(&name.as_str()));
        if let Some(file) = &profile.env_file {
            variables.extend(read_private_file(client.expand_home(file)).map_err(in_profile)?);
        }
        let known = variables.clone();
        for (name, template) in &profile.env {
            variables.insert(name.clone(), expand(name, template, &known).map_err(in_profile)?);
        }
        let executable = match &profile.executable {
            None => client.program(Program::Claude)?,
            Some(chosen) => {
                client.executables(&client.expand_home(chosen).to_string_lossy()).next().ok_or_else(|| {
                    in_profile(format!("`{}` is not an executable; give its whole path", chosen.display()))
                })?
            }
        };
        Ok(Self { executable, environment: Environment::new(variables) })
    }

    /// Names what this installation says of `subject`. It changes when `claude` is upgraded.
    pub fn cache_key(&self, subject: &str) -> String {
        let file = Stamp::of(&self.executable);
        let facts = format!("{:?}", (&self.executable, file, self.environment.fingerprint(), subject));
        hex::encode(&Sha256::digest(facts)[..16])
    }
}

/// Replaces each `${NAME}`. A secret must come that way, because `config.toml` gets shown and shared.
fn expand(name: &str, template: &str, known: &BTreeMap<String, String>) -> Result<String, String> {
    let is_secret = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|end| name.to_uppercase().ends_with(end));
    if is_secret && !template.is_empty() && !template.contains("${") {
        return Err(format!("{name} is a secret; write it as \"${{A_VARIABLE}}\", or move it to an env_file"));
    }
    let (mut value, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once("${") {
        let (variable, after) = after.split_once('}').ok_or_else(|| format!("{name} has a `${{` with no `}}`"))?;
        let found = known.get(variable).ok_or_else(|| format!("{name} needs ${variable}, which is not set; set it"))?;
        value.extend([before, found]);
        rest = after;
    }
    Ok(value + rest)
}

fn read_private_file(path: PathBuf) -> Result<Vec<(String, String)>, String> {
    use std::os::unix::fs::MetadataExt;
    let shown = path.display();
    if path.is_relative() {
        return Err(format!("env_file `{shown}` is relative; give its whole path"));
    }
    let text = std::fs::read_to_string(&path).map_err(|cause| format!("cannot read {shown}: {cause}"))?;
    if path.metadata().is_ok_and(|metadata| metadata.mode() & 0o077 != 0) {
        return Err(format!("other users can read {shown}; run `chmod 600` on it"));
    }
    parse_variables(&text).map_err(|line| format!("line {line} of {shown} is not NAME=VALUE"))
}

/// Gives the number of a bad line, and never its text.
fn parse_variables(text: &str) -> Result<Vec<(String, String)>, usize> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let variables = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(|(number, line)| {
        let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=').ok_or(number)?;
        let (name, words) = (name.trim(), shlex::split(value).ok_or(number)?);
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name.then(|| (name.to_owned(), words.join(" "))).ok_or(number)
    });
    variables.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_env_file_reads_the_same_however_it_was_saved() {
        let clean = parse_variables("A=1\nB=two words\n").unwrap();
        assert_eq!(clean[1], ("B".to_owned(), "two words".to_owned()));
        assert_eq!(parse_variables("\u{feff}# keys\r\n\r\nexport A = '1' # one\r\n B=\"two words\""), Ok(clean));
        assert_eq!(parse_variables("A=1\nsk-secret"), Err(2));
    }
}
