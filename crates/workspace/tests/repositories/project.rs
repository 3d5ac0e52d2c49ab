use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tieline_config::{Environment, Home};
use tieline_workspace::{ChangedFile, Snapshots};

/// A folder in a temporary home.
pub struct Project {
    pub root: PathBuf,
    pub home: Home,
    pub environment: Environment,
    _folder: tempfile::TempDir,
}

impl Project {
    /// A plain folder, after `script` has run in it.
    pub fn outside_git(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let user = folder.path().canonicalize().unwrap();
        let variables = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", user.display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        let environment = Environment::new(variables.map(|(name, value)| (name.to_owned(), value)).into());
        fs::write(user.join(".gitconfig"), "[user]\nname = A\nemail = a@example.test\n[gc]\nauto = 0\n").unwrap();
        let project =
            Self { root: user.join("my project"), home: Home::locate(&environment), environment, _folder: folder };
        fs::create_dir(&project.root).unwrap();
        project.sh(script);
        project
    }

    /// A repository whose first commit is what `script` makes.
    pub fn new(script: &str) -> Self {
        Self::outside_git(&format!("git init -q -b main\n{script}\ngit add -A; git commit -q --allow-empty -m first"))
    }

    pub fn sh(&self, script: &str) -> String {
        self.sh_in(&self.root, script)
    }

    pub fn sh_in(&self, folder: &Path, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(folder).env_clear().envs(self.environment.variables());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn snapshots(&self) -> Snapshots {
        Snapshots::open(&self.home, &self.environment, &self.root).unwrap()
    }

    /// Sets every kind of program that a repository can name to one that leaves the file `ran` in the user's home.
    pub fn set_traps(&self) {
        self.sh(r#"
            printf '#!/bin/sh\necho "$0" >>"$HOME/ran"\ncat\n' >"$HOME/trap"; chmod +x "$HOME/trap"
            echo '* filter=a=b diff=x' >.gitattributes
            for key in core.fsmonitor core.pager filter.a=b.clean filter.a=b.smudge diff.external diff.x.textconv; do
                git config "$key" "$HOME/trap"
            done
            git config filter.a=b.required true
            mkdir -p .git/hooks
            for hook in post-index-change post-checkout reference-transaction; do cp "$HOME/trap" .git/hooks/$hook; done
        "#);
    }

    pub fn sprung_traps(&self) -> String {
        fs::read_to_string(self.environment.user_home().join("ran")).unwrap_or_default()
    }
}

/// Every file below `folder`, with its bytes.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let found = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let files = found.filter(|found| found.file_type().unwrap().is_file());
    files.map(|file| (file.path().strip_prefix(folder).unwrap().to_owned(), fs::read(file.path()).unwrap())).collect()
}

pub fn shown(files: &[ChangedFile]) -> Vec<String> {
    files.iter().map(ToString::to_string).collect()
}
