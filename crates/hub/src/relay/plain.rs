//! The sessions that run in `claude` or `codex` itself. All of this reads files, so call it off the runtime.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tieline_protocol::methods::Vendor;
use tieline_transcripts::{SessionFile, codex_names, session_files, session_id};

use super::{
    letter::{Party, Place},
    sessions::Session,
};
use crate::authority::{is_below_hub, os};

/// `sessions/PID.json` in Claude Code's home. The keys beside it are not ours to read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registration {
    pid: u32,
    session_id: String,
    cwd: PathBuf,
    proc_start: Option<String>,
    name: Option<String>,
    status: Option<String>,
    messaging_socket_path: Option<PathBuf>,
}

/// Those that are running, without the ones that this hub runs.
pub fn live(vendor: Vendor, home: &Path) -> Vec<Session> {
    let mut sessions = match vendor {
        Vendor::Claude => of_claude(home),
        Vendor::Codex => of_codex(home),
    };
    sessions.sort_by(|one, other| one.party.id.cmp(&other.party.id));
    sessions
}

/// The session, if it is running.
pub fn find(party: &Party) -> Option<Session> {
    let Place::Plain(vendor, home) = &party.place else { return None };
    live(*vendor, home).into_iter().find(|session| session.party.id == party.id)
}

pub fn file(party: &Party) -> Option<SessionFile> {
    let Place::Plain(vendor, home) = &party.place else { return None };
    session_files(*vendor, home, |session| session.as_str() == party.id).pop()
}

pub fn party(vendor: Vendor, home: &Path, id: String, name: Option<String>) -> Party {
    Party { id, name, agent: vendor.name().to_owned(), place: Place::Plain(vendor, home.to_owned()) }
}

fn of_claude(home: &Path) -> Vec<Session> {
    let session = |path: PathBuf| {
        path.extension().filter(|extension| *extension == "json")?;
        let entry: Registration = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        let id = session_id(&entry.session_id)?.to_string();
        // The file outlasts a kill, and its process id may since have gone to another.
        (os::is_running(entry.pid, entry.proc_start.as_deref()) && !is_below_hub(entry.pid)).then(|| Session {
            busy: entry.status.is_some_and(|status| status == "busy" || status == "waiting"),
            process: Some(entry.pid),
            socket: entry.messaging_socket_path,
            ..Session::new(party(Vendor::Claude, home, id, entry.name), entry.cwd)
        })
    };
    fs::read_dir(home.join("sessions"))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|file| session(file.path()))
        .collect()
}

/// A lock's file outlasts a kill, so only its holder is a sign of life.
fn of_codex(home: &Path) -> Vec<Session> {
    let mut holders = os::lock_holders(&home.join("thread-writer-locks"));
    holders.retain(|(_, process)| !is_below_hub(*process));
    let mut names = if holders.is_empty() { Default::default() } else { codex_names(home) };
    let session = |(lock, process): (PathBuf, u32)| {
        let id = session_id(lock.file_stem()?.to_str()?)?;
        let party = party(Vendor::Codex, home, id.to_string(), names.remove(&id));
        Some(Session { process: Some(process), ..Session::new(party, os::folder(process).unwrap_or_default()) })
    };
    holders.into_iter().filter_map(session).collect()
}
