//! The Codex terminal UI takes a command for a quoted list of arguments, and quotes it again to draw it.
//! So `a && b` would read `a '&&' b`, on an approval too. It draws the script of a `bash -lc` as it is.

use tieline_protocol::Fields;

/// The message as the terminal UI needs it, if it has a command that would be misdrawn.
pub fn requoted(method: &str, params: &Fields) -> Option<Fields> {
    match method {
        "item/commandExecution/requestApproval" => with_shell(params.clone()),
        "item/started" | "item/completed" => Some(params.clone().with("item", with_shell(params.get("item")?)?)),
        _ => None,
    }
}

fn with_shell(fields: Fields) -> Option<Fields> {
    let command: String = fields.get("command")?;
    let redrawn = shlex::split(&command).and_then(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
    let wrapped = shlex::try_join(["bash", "-lc", &command]).ok().filter(|_| redrawn.as_ref() != Some(&command))?;
    Some(fields.with("command", wrapped))
}
