//! tieline under the name `codex`. It serves `--version` and `app-server`, and all else goes to the real `codex`.

use std::{
    ffi::OsString,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::{Result, anyhow, ensure};
use clap::CommandFactory;
use tieline_config::{Environment, LINK_DEPTH, Program};
use tieline_protocol::{CODEX_VERSION, VERSION};

use crate::{Cli, output};

const SERVER: &str = "app-server";
/// Codex inside Codex passes the link once for each level.
const MAX_DEPTH: u32 = 8;
/// Codex's own options that take a value, which is therefore no subcommand.
const WITH_VALUE: &str = "-c --config --enable --disable --remote --remote-auth-token-env --env -i --image -m --model \
    --local-provider -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval";

#[derive(Debug, PartialEq)]
pub enum Route {
    Version,
    /// With these arguments, which start at a program's name.
    Ours(Vec<OsString>),
    Codex,
}

/// The arguments for `codex`, if that is what this was started as: by a link of that name, or as `tieline codex`.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut args = std::env::args_os();
    let is_codex = args.next().is_some_and(|name| Path::new(&name).ends_with("codex")) || args.next()? == "codex";
    is_codex.then(|| args.collect())
}

pub fn route(args: &[OsString]) -> Route {
    let words = Vec::from_iter(args.iter().map(|arg| arg.to_str().unwrap_or_default()));
    let server = Cli::command().find_subcommand(SERVER).cloned().unwrap_or_default();
    let options = || server.get_arguments().chain(server.get_subcommands().flat_map(|inner| inner.get_arguments()));
    let (mut kept, mut commands, mut index) = (vec![OsString::from("codex")], Vec::new(), 0);
    while let Some(&word) = words.get(index) {
        let (name, has_value) = word.split_once('=').map_or((word, false), |(name, _)| (name, true));
        let known = name.strip_prefix("--").and_then(|long| options().find(|option| option.get_long() == Some(long)));
        let is_value = |next: &&str| {
            !next.starts_with('-') && ![SERVER, "daemon", "proxy"].contains(next) && !next.starts_with("generate-")
        };
        let takes_value = match known {
            _ if has_value || !word.starts_with('-') => false,
            _ if WITH_VALUE.split_whitespace().any(|option| option == word) => true,
            Some(option) => option.get_action().takes_values(),
            None => !commands.is_empty() && words.get(index + 1).is_some_and(is_value),
        };
        let end = (index + 1 + usize::from(takes_value)).min(args.len());
        match word {
            "--version" | "-V" if commands.is_empty() => return Route::Version,
            "--" => return Route::Codex,
            _ if !word.starts_with('-') => commands.push(word),
            _ => {}
        }
        // A newer client may pass a flag that we do not know. One about who may connect must not be lost in silence.
        let is_ours = ["-c", "--ws-", "--help", "-h"].iter().any(|start| word.starts_with(start));
        if commands.len() > 1 && ["-c", "--config", "--enable", "--disable"].contains(&name) {
            kept.splice(1..1, args[index..end].iter().cloned());
        } else if known.is_some() || is_ours || !word.starts_with('-') {
            kept.extend_from_slice(&args[index..end]);
        }
        index = end;
    }
    match commands[..] {
        [SERVER] | [SERVER, "proxy"] | [SERVER, "daemon", "version" | "start" | "stop" | "restart"] => {
            Route::Ours(kept)
        }
        _ => Route::Codex,
    }
}

/// The arguments for tieline's own parser, or else how this ends.
pub fn follow(args: &[OsString]) -> Result<std::ops::ControlFlow<ExitCode, Vec<OsString>>> {
    let environment = Environment::current();
    // What the real `codex` or a wrapper of it starts is meant for the real one.
    match if depth(&environment) > 0 { Route::Codex } else { route(args) } {
        Route::Ours(args) => Ok(std::ops::ControlFlow::Continue(args)),
        Route::Version => {
            output::line(format_args!("codex-cli {CODEX_VERSION} (tieline {VERSION})"))?;
            Ok(std::ops::ControlFlow::Break(ExitCode::SUCCESS))
        }
        Route::Codex => Err(anyhow!("cannot run Codex: {}", real_codex(&environment)?.args(args).exec())),
    }
}

fn depth(environment: &Environment) -> u32 {
    environment.get(LINK_DEPTH).and_then(|depth| depth.parse().ok()).unwrap_or(0)
}

pub fn real_codex(environment: &Environment) -> Result<Command> {
    let program = environment
        .program(Program::Codex)
        .map_err(|missing| anyhow!("this needs Codex itself, but the real {missing}"))?;
    let depth = depth(environment) + 1;
    ensure!(depth <= MAX_DEPTH, "{} leads back to tieline; set TIELINE_CODEX to the real `codex`", program.display());
    let mut command = Command::new(program);
    command.env(LINK_DEPTH, depth.to_string());
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routed(line: &str) -> String {
        match route(&Vec::from_iter(line.split_whitespace().map(OsString::from))) {
            Route::Ours(args) => args[1..].join(" ".as_ref()).into_string().unwrap(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn only_the_server_and_the_version_are_ours() {
        for line in
            ["-c a=1 app-server --listen unix:// -c b=2", "app-server proxy --sock /s", "app-server daemon stop"]
        {
            assert_eq!(routed(line), line);
        }
        assert_eq!(routed("--new app-server --newer value --newest=1 --stdio"), "app-server --stdio");
        assert_eq!(routed("app-server --ws-new x"), "app-server --ws-new x");
        assert_eq!(routed("-c a=1 --version"), "Version");
        for line in [
            "",
            "exec app-server",
            "-m app-server",
            "exec --version",
            "-- app-server",
            "app-server generate-ts --out d",
            "app-server daemon update",
        ] {
            assert_eq!(routed(line), "Codex", "{line}");
        }
    }
}
