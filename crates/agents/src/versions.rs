//! The oldest `claude` and `codex` that tieline runs. `cargo xtask compat` tests a version.

use semver::Version;
use tieline_config::Program;

/// Refuses a version from before the oldest, which may ignore a limit that it is given and not say so.
pub fn check_version(program: Program, version: &str) -> Result<(), String> {
    let oldest = match program {
        // The first with `--allow-account-switch`. Its sandbox report and its blocking hooks are a little older.
        Program::Claude => Version::new(2, 1, 341),
        Program::Codex => Version::new(0, 166, 0),
    };
    match Version::parse(version) {
        // A build from Codex's source has no version.
        Ok(found) if found < oldest && found != Version::new(0, 0, 0) => {
            let command = if program == Program::Claude { "claude" } else { "codex" };
            Err(format!("{program} {found} is too old; run `{command} update` to get {oldest} or later"))
        }
        _ => Ok(()),
    }
}
