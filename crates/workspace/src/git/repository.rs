use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use tieline_config::Environment;

use super::{Git, records, root_of, to_path};
use crate::{
    Error, Result,
    error::{At, if_present},
};

/// The user's repository, seen from one of its working trees.
pub(crate) struct Repository {
    pub git: Git,
    /// Where this working tree's index is.
    pub own_folder: PathBuf,
    /// Where the objects and refs are.
    pub common_folder: PathBuf,
    /// `sha1` or `sha256`.
    pub object_format: String,
}

impl Repository {
    /// Filters run only if the folder is `trusted`. That goes for the user's own too: Git LFS starts programs that the
    /// repository's settings name.
    pub fn open(environment: &Environment, cwd: &Path, trusted: bool) -> Result<Self> {
        let root = root_of(cwd).ok_or_else(|| Error::NotARepository(cwd.to_owned()))?;
        let mut git = Git::new(environment, &root)?;
        let facts = git.run(&["rev-parse", "--git-dir", "--git-common-dir", "--show-object-format"])?;
        let mut facts = facts.split(|&byte| byte == b'\n').map(to_path);
        let [own, common, format] = [(); 3].map(|()| facts.next().unwrap_or(Path::new("")));
        let real = |folder: &Path| root.join(folder).canonicalize().at(folder);
        for key in records(&git.run(&["config", "--list", "--name-only", "-z"])?) {
            let section = &key[..key.iter().rposition(|&byte| byte == b'.').map_or(0, |dot| dot + 1)];
            let overrides: &[_] = match section {
                _ if section.starts_with(b"hook.") => &[("enabled", "false")],
                _ if section.starts_with(b"filter.") && !trusted => {
                    &[("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")]
                }
                _ => &[],
            };
            for (name, value) in overrides {
                git = git.setting(OsStr::from_bytes(&[section, name.as_bytes()].concat()), value);
            }
        }
        Ok(Self {
            git,
            own_folder: real(own)?,
            common_folder: real(common)?,
            object_format: format.display().to_string(),
        })
    }

    /// The commit that `name` stands for. It is never read as an option.
    pub fn commit(&self, name: &str) -> Option<String> {
        let resolve = |name: &str| self.git.line(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]).ok();
        let is_id = |id: &String| id.bytes().all(|byte| byte.is_ascii_hexdigit());
        resolve(&format!("{}^{{commit}}", resolve(name).filter(is_id)?))
    }

    /// Copies the index, if there is one, into another git folder.
    pub fn copy_index(&self, folder: &Path) -> Result<()> {
        for found in fs::read_dir(&self.own_folder).at(&self.own_folder)?.flatten() {
            let name = found.file_name();
            if (name == "index" || name.as_bytes().starts_with(b"sharedindex."))
                && let Some(mut original) = if_present(fs::File::open(found.path())).at(&found.path())?
            {
                let mut copy = fs::File::create(folder.join(name)).at(folder)?;
                std::io::copy(&mut original, &mut copy).at(folder)?;
                // Git rereads the files that are as new as the index, since they may have changed unseen.
                original.metadata().and_then(|facts| copy.set_modified(facts.modified()?)).at(folder)?;
            }
        }
        Ok(())
    }
}
