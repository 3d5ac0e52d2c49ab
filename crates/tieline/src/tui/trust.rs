use std::path::Path;

use tieline_config::{Config, Environment, Home, is_trusted, set_trusted};

use crate::output;

/// The `-c` pair that tells the UI of a folder which is trusted here or in Claude Code. It would start read-only there.
pub fn override_for(home: &Home, environment: &Environment, folder: &Path) -> anyhow::Result<Option<String>> {
    let table = || {
        format!("projects={{{} = {{trust_level = \"trusted\"}}}}", tieline_protocol::to_json(&folder.to_string_lossy()))
    };
    Ok(is_trusted(&Config::load(home)?, environment, folder).then(table))
}

/// Asks whether to trust a folder, if a person is there and has not said yet.
pub fn offer(home: &Home, environment: &Environment, folder: &Path) -> anyhow::Result<()> {
    let config = Config::load(home)?;
    let answered = config.for_folder(environment, folder, |entry| entry.trusted).is_some();
    // An answer covers all below the folder, so one given in passing must not be for every project at once.
    let too_wide = environment.user_home().canonicalize().is_ok_and(|user_home| user_home.starts_with(folder));

    if !output::is_attended() || answered || too_wide || is_trusted(&config, environment, folder) {
        return Ok(());
    }
    output::note(format_args!(
        "{} may have its own hooks, MCP servers and agent settings, which can run programs.\n\
         They apply only if you trust the folder. Agents work either way, and `tieline trust` changes the answer.",
        folder.display()
    ));
    Ok(output::confirm("Trust this folder?")?.map_or(Ok(()), |trusted| set_trusted(home, folder, trusted))?)
}
