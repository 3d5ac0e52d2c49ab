//! Holding a command to a sandbox where no agent does, with bubblewrap.

use std::path::{Path, PathBuf};

use tieline_config::{Environment, Home};
use tieline_protocol::{PROTECTED_NAMES, Sandbox};

use crate::{Error, Result};

const ISOLATION: &str =
    "--die-with-parent --unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --seccomp 8 --ro-bind / /";

const HIDE: &str = "--tmpfs";

/// Bubblewrap reads its filter from a descriptor, and the command still needs its own input.
const FEED_FILTER: &str = r#"trap : INT; exec 9<&0; printf "$0" | "$@" 8<&0 <&9 9<&-"#;

/// The arguments that run `command` in `cwd` within `sandbox`. The first is a whole path unless nothing confines it.
///
/// It reaches no Unix socket, since a server behind one would act for it outside the sandbox.
pub fn confined(sandbox: &Sandbox, environment: &Environment, cwd: &Path, command: &[String]) -> Result<Vec<String>> {
    confined_without(&[], sandbox, environment, cwd, command)
}

/// Like [`confined`], but the command cannot read the `hidden` files and folders either, apart from `cwd`.
pub fn confined_without(
    hidden: &[PathBuf],
    sandbox: &Sandbox,
    environment: &Environment,
    cwd: &Path,
    command: &[String],
) -> Result<Vec<String>> {
    let roots = match sandbox {
        Sandbox::DangerFullAccess | Sandbox::ExternalSandbox { .. } => return Ok(command.to_vec()),
        Sandbox::ReadOnly { .. } => Vec::new(),
        Sandbox::WorkspaceWrite { writable_roots, exclude_tmpdir_env_var, exclude_slash_tmp, .. } => {
            let temporary = [
                environment.get("TMPDIR").filter(|_| !exclude_tmpdir_env_var),
                Some("/tmp").filter(|_| !exclude_slash_tmp),
            ];
            let named =
                writable_roots.iter().map(PathBuf::as_path).chain(temporary.into_iter().flatten().map(Path::new));
            named.chain([cwd]).filter_map(|root| cwd.join(root).canonicalize().ok()).collect()
        }
    };
    let (Some(bubblewrap), Some(filter)) = (bubblewrap(environment, cwd, &roots), socket_filter()) else {
        return Err(Error::Refused(
            "a sandboxed command needs bubblewrap, on Linux, outside the folders that it can write; install it, or give the command full access".to_owned(),
        ));
    };
    let settings = roots.iter().flat_map(|root| PROTECTED_NAMES.map(|name| root.join(name)));
    let homes = [Home::locate(environment).path().to_owned(), environment.claude_home(), environment.codex_home()];
    let closed = settings.chain(homes).filter_map(|path| path.canonicalize().ok());
    let closed = closed.filter(|path| roots.iter().any(|root| path.starts_with(root) && path != root));
    let mut mounts = Vec::from_iter(closed.map(|path| (path, "--ro-bind")));
    mounts.extend(roots.iter().map(|root| (root.clone(), "--bind")));
    let hidden = Vec::from_iter(hidden.iter().filter_map(|path| path.canonicalize().ok()));
    let real_cwd = cwd.canonicalize().ok().filter(|cwd| !roots.contains(cwd));
    mounts.extend(real_cwd.filter(|cwd| hidden.iter().any(|path| cwd.starts_with(path))).map(|cwd| (cwd, "--ro-bind")));
    mounts.extend(hidden.into_iter().map(|path| (path, HIDE)));
    // A later mount covers an earlier one, so the nearest rule must come last.
    mounts.sort();

    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut args = vec!["/bin/sh".to_owned(), "-c".to_owned(), FEED_FILTER.to_owned(), filter, text(&bubblewrap)];
    args.extend(ISOLATION.split_whitespace().map(str::to_owned));
    args.extend((!sandbox.has_network()).then(|| "--unshare-net".to_owned()));
    args.extend(mounts.iter().flat_map(|(path, how)| match *how {
        HIDE if path.is_dir() => vec![HIDE.to_owned(), text(path)],
        HIDE => vec!["--ro-bind".to_owned(), "/dev/null".to_owned(), text(path)],
        how => vec![how.to_owned(), text(path), text(path)],
    }));
    args.extend(["--dev", "/dev", "--proc", "/proc"].map(str::to_owned));
    args.extend(["--chdir".to_owned(), text(cwd), "--".to_owned()]);
    Ok([args, command.to_vec()].concat())
}

/// The first on `PATH` that no sandboxed command can have put there, as one could in a project's virtualenv.
fn bubblewrap(environment: &Environment, cwd: &Path, roots: &[PathBuf]) -> Option<PathBuf> {
    let usual = environment.get("TMPDIR").into_iter().chain(["/tmp"]).map(Path::new).chain([cwd]);
    let writable = Vec::from_iter(usual.filter_map(|folder| folder.canonicalize().ok()).chain(roots.iter().cloned()));
    let is_exposed = |path: &Path| writable.iter().any(|root| root.parent().is_some() && path.starts_with(root));
    environment.executables("bwrap").find_map(|found| {
        let mut above = found.ancestors().flat_map(Path::canonicalize);
        found.canonicalize().ok().filter(|_| !above.any(|path| is_exposed(&path)))
    })
}

/// A seccomp program that denies Unix sockets, as octal escapes for `printf`.
fn socket_filter() -> Option<String> {
    const LOAD: u16 = 0x20;
    const IF_EQUAL: u16 = 0x15;
    const IF_AT_LEAST: u16 = 0x35;
    const RETURN: u16 = 0x06;
    const IO_URING_SETUP: u32 = 425;
    const X32_CALLS: u32 = 1 << 30;
    const AF_UNIX: u32 = 1;
    const ALLOW: u32 = 0x7fff_0000;
    const FAIL_WITH_EPERM: u32 = 0x0005_0001;
    let (architecture, socket) = match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => (0xc000_003e, 41),
        ("linux", "aarch64") => (0xc000_00b7, 198),
        _ => return None,
    };
    // The operation, how many steps to skip if it holds and if not, and its operand.
    let steps: [(u16, u8, u8, u32); _] = [
        (LOAD, 0, 0, 4),
        (IF_EQUAL, 0, 7, architecture),
        (LOAD, 0, 0, 0),
        (IF_AT_LEAST, 5, 0, X32_CALLS),
        (IF_EQUAL, 4, 0, IO_URING_SETUP),
        (IF_EQUAL, 0, 2, socket),
        (LOAD, 0, 0, 16),
        (IF_EQUAL, 1, 0, AF_UNIX),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, FAIL_WITH_EPERM),
    ];
    let encode = |(code, yes, no, operand): (u16, u8, u8, u32)| {
        [&code.to_ne_bytes()[..], &[yes, no], &operand.to_ne_bytes()].concat()
    };
    Some(steps.into_iter().flat_map(encode).map(|byte| format!("\\{byte:03o}")).collect())
}
