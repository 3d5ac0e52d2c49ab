//! What Codex's own settings say that bears on opening a thread.
//!
//! Asking takes Codex a tenth of a short job, so an answer is kept for as long as the files behind it stay the same.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tieline_config::Stamp;
use tieline_protocol::{Error, Fields, now_ms};

use super::server::Server;

/// A file's time may not tell two changes apart that are closer than this.
const SETTLED_MS: i64 = 2000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UserConfig {
    pub model_context_window: Option<u64>,
    sandbox_mode: Option<IgnoredAny>,
    default_permissions: Option<IgnoredAny>,
    pub project_doc_fallback_filenames: Option<Vec<String>>,
    mcp_servers: Option<BTreeMap<String, Transport>>,
    projects: Option<BTreeMap<PathBuf, Project>>,
}

#[derive(Deserialize)]
pub struct Transport {
    command: Option<String>,
    url: Option<String>,
}

#[derive(Deserialize)]
struct Project {
    trust_level: Option<String>,
}

#[derive(Deserialize)]
struct Source {
    r#type: String,
    file: Option<PathBuf>,
}

/// The settings of every folder that has none of its own.
#[derive(Clone)]
struct Common {
    config: Arc<UserConfig>,
    files: BTreeMap<PathBuf, Option<Stamp>>,
}

#[derive(Default)]
pub struct Remembered(Mutex<Option<Common>>);

impl UserConfig {
    /// With `with_project`, it has the servers of a project's file, which Codex counts only if it trusts the folder itself.
    pub async fn read(server: &Server, cwd: Option<&Path>, with_project: bool) -> Result<Arc<Self>, Error> {
        #[derive(Deserialize)]
        struct Answer {
            config: UserConfig,
            layers: Option<Vec<Fields>>,
        }
        let remembered = || server.shared.config.0.lock().expect("nothing panics while holding it");
        let (common, folder) = (remembered().clone(), cwd.map(Path::to_owned));
        let unchanged = move || common.filter(|common| folder.is_some_and(|folder| common.holds_in(&folder)));
        if let Ok(Some(common)) = tokio::task::spawn_blocking(unchanged).await {
            return Ok(common.config);
        }

        let asked_ms = now_ms();
        let Answer { mut config, layers } =
            server.ask("config/read", json!({ "cwd": cwd, "includeLayers": true })).await?;
        let layers = layers.unwrap_or_default();
        for layer in layers.iter().filter(|_| with_project).filter_map(|layer| layer.get::<Self>("config")) {
            for (name, transport) in layer.mcp_servers.into_iter().flatten() {
                config.mcp_servers.get_or_insert_default().entry(name).or_insert(transport);
            }
        }
        let config = Arc::new(config);
        if !server.is_remote {
            let config = config.clone();
            if let Ok(Some(common)) = tokio::task::spawn_blocking(move || Common::new(config, &layers, asked_ms)).await
            {
                *remembered() = Some(common);
            }
        }
        Ok(config)
    }

    pub fn names_a_sandbox(&self) -> bool {
        self.sandbox_mode.is_some() || self.default_permissions.is_some()
    }

    pub fn mcp_servers(&self) -> impl Iterator<Item = (&String, &Transport)> {
        self.mcp_servers.iter().flatten()
    }

    /// The folders at or above `cwd` to which the user gave this level of trust in Codex.
    pub fn above<'a>(&'a self, cwd: &'a Path, level: &'a str) -> impl Iterator<Item = &'a Path> {
        let projects = self.projects.iter().flatten();
        projects
            .filter(move |(folder, project)| cwd.starts_with(folder) && project.trust_level.as_deref() == Some(level))
            .map(|(folder, _)| folder.as_path())
    }
}

impl Transport {
    /// Codex refuses an entry with neither, and may not load the file that has the rest of this one.
    pub fn disabled(&self) -> Value {
        match (&self.command, &self.url) {
            (Some(command), _) => json!({ "enabled": false, "command": command }),
            (None, Some(url)) => json!({ "enabled": false, "url": url }),
            (None, None) => json!({ "enabled": false }),
        }
    }
}

impl Common {
    /// `None` if a layer is a project's, or is no file, as an organization's is. It blocks.
    fn new(config: Arc<UserConfig>, layers: &[Fields], asked_ms: i64) -> Option<Self> {
        let mut paths = Vec::new();
        for layer in layers {
            let Source { r#type, file } = layer.get("name")?;
            match &*r#type {
                "sessionFlags" => {}
                // Managed settings can appear beside it.
                "system" => paths.extend([file.as_ref()?.parent()?.to_owned(), file?]),
                _ => paths.push(file?),
            }
        }
        let files = BTreeMap::from_iter(paths.iter().map(|path| (path.clone(), Stamp::of(path))));
        let is_settled = files.values().flatten().all(|stamp| stamp.changed_ms() + SETTLED_MS < asked_ms);
        (is_settled && !files.is_empty()).then_some(Self { config, files })
    }

    /// It blocks.
    fn holds_in(&self, cwd: &Path) -> bool {
        let real = cwd.canonicalize().unwrap_or_default();
        let mut of_projects = cwd.ancestors().chain(real.ancestors()).map(|folder| folder.join(".codex/config.toml"));
        self.files.iter().all(|(path, then)| Stamp::of(path) == *then)
            && of_projects.all(|file| self.files.contains_key(&file) || !file.exists())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_answer_is_kept_only_while_no_file_could_have_changed_it() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let (user, system, cwd) = (root.join(".codex/config.toml"), root.join("etc/config.toml"), root.join("a/b"));
        [".codex", "a/b", "a/.codex"].iter().for_each(|folder| fs::create_dir_all(root.join(folder)).unwrap());
        fs::write(&user, "").unwrap();
        let remember = |more: Value, age_ms| {
            let names = [json!({"type": "user", "file": user}), json!({"type": "system", "file": system}), more];
            Common::new(Arc::default(), &names.map(|name| Fields::default().with("name", name)), now_ms() + age_ms)
        };
        let flags = || json!({"type": "sessionFlags"});
        assert!(remember(flags(), 0).is_none());
        assert!(remember(json!({"type": "project", "dotCodexFolder": cwd}), 5000).is_none());
        assert!(remember(json!({"type": "enterpriseManaged", "id": "1"}), 5000).is_none());

        for changed in [root.join("etc/managed_config.toml"), user.clone(), root.join("a/.codex/config.toml")] {
            let common = remember(flags(), 5000).unwrap();
            assert!(common.holds_in(&cwd));
            fs::create_dir_all(changed.parent().unwrap()).unwrap();
            fs::write(root.join("new"), "").unwrap();
            fs::rename(root.join("new"), &changed).unwrap();
            assert!(!common.holds_in(&cwd), "{changed:?}");
        }
    }
}
