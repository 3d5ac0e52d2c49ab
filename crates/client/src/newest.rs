//! Remembers the newest tieline that has used a home, so that an older front starts that one as the hub.

use std::{fs, io, path::PathBuf};

use semver::Version;
use serde::{Deserialize, Serialize};
use tieline_config::Home;
use tieline_protocol::VERSION;

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Executable {
    pub(crate) version: Version,
    pub(crate) path: PathBuf,
}

pub(crate) fn own_version() -> Version {
    VERSION.parse().expect("Cargo checks a package's version")
}

fn record_path(home: &Home) -> PathBuf {
    home.path().join("newest.json")
}

impl Executable {
    pub(crate) fn current() -> io::Result<Self> {
        let path = std::env::current_exe()?;
        // Linux says this of a file that an upgrade has replaced.
        let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from);
        // macOS gives the link that it was started by, and under the name `codex` it would be no hub.
        Ok(Self { version: own_version(), path: replaced.map_or_else(|| path.canonicalize(), Ok)? })
    }

    /// The recorded executable if it is newer than this one and still there, or else this one.
    pub(crate) fn newest(home: &Home) -> io::Result<Self> {
        let newer = Self::recorded(home).filter(|other| other.version > own_version() && other.path.is_file());
        newer.map_or_else(Self::current, Ok)
    }

    fn recorded(home: &Home) -> Option<Self> {
        serde_json::from_slice(&fs::read(record_path(home)).ok()?).ok()
    }

    pub(crate) fn record(&self, home: &Home) -> io::Result<()> {
        if Self::recorded(home).as_ref() != Some(self) {
            let file = tempfile::NamedTempFile::new_in(home.path())?;
            fs::write(&file, serde_json::to_vec(self)?)?;
            file.persist(record_path(home))?;
        }
        Ok(())
    }
}
