//! How a project is started and stopped, judged by its files. Nothing here runs anything.

mod address;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

pub use address::AddressFinder;
use serde::Deserialize;
use serde_json::Value;
use tieline_protocol::{
    head_and_tail,
    methods::{RunCommands, RunPlan},
    one_line,
};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_SUMMARY_NAMES: usize = 150;
const MAX_SUMMARY_PART_BYTES: usize = 6000;

/// Scripts and targets that start a project, the likeliest first.
const STARTERS: [&str; 6] = ["dev", "start", "serve", "develop", "run", "up"];
const LOCK_FILES: [(&str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];

struct Project<'a>(&'a Path);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Package {
    #[serde(default)]
    scripts: BTreeMap<String, Value>,
    package_manager: Option<String>,
}

pub fn detect_run(folder: &Path) -> Option<RunPlan> {
    let kinds = [
        Project::script,
        Project::compose,
        Project::make,
        Project::cargo,
        Project::python,
        Project::go,
        Project::dotnet,
    ];
    kinds.into_iter().find_map(|kind| kind(&Project(folder)))
}

/// What a model needs to suggest a command: the names of files, package scripts and Make targets.
pub fn summary_for_run(folder: &Path) -> String {
    let project = Project(folder);
    let walk = |depth| {
        let found = ignore::WalkBuilder::new(folder).max_depth(Some(depth)).build().flatten();
        found.filter(move |found| found.depth() == depth)
    };
    let names = walk(1).chain(walk(2)).take(MAX_SUMMARY_NAMES).map(|found| {
        let slash = if found.path().is_dir() { "/" } else { "" };
        format!("{}{slash}", found.path().strip_prefix(folder).unwrap_or(found.path()).display())
    });
    let scripts = project.package().into_iter().flat_map(|package| package.scripts);
    let parts = [
        ("Files", Vec::from_iter(names)),
        ("Scripts in package.json", Vec::from_iter(scripts.map(|(name, command)| format!("{name}: {command}")))),
        ("Make targets", project.targets().map(|(_, targets)| targets).unwrap_or_default()),
    ];
    let parts = parts.iter().filter(|(_, lines)| !lines.is_empty()).map(|(heading, lines)| {
        let lines = Vec::from_iter(lines.iter().map(|line| one_line(line, 200))).join("\n");
        format!("{heading}:\n{}\n\n", head_and_tail(&lines, MAX_SUMMARY_PART_BYTES))
    });
    parts.collect()
}

fn plan(source: &str, run: impl Into<String>, stop: Option<String>) -> Option<RunPlan> {
    Some(RunPlan { commands: RunCommands { run: run.into(), stop }, source: source.to_owned() })
}

/// The one entry of `folder` that is `wanted`, if there is exactly one.
fn only_entry(folder: PathBuf, wanted: impl Fn(&Path) -> bool) -> Option<String> {
    let mut entries = fs::read_dir(folder).ok()?.flatten().filter(|entry| wanted(&entry.path()));
    entries.next().filter(|_| entries.next().is_none())?.file_name().into_string().ok()
}

impl Project<'_> {
    fn first(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.0.join(name).is_file())
    }

    fn text(&self, name: &str) -> Option<String> {
        let bytes = crate::small_file::read(&self.0.join(name), MAX_MANIFEST_BYTES)?;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    fn package(&self) -> Option<Package> {
        serde_json::from_str(&self.text("package.json")?).ok()
    }

    fn script(&self) -> Option<RunPlan> {
        let Package { scripts, package_manager } = self.package()?;
        let script = STARTERS.into_iter().find(|name| scripts.contains_key(*name))?;
        let named = package_manager.as_deref().and_then(|named| named.split('@').next());
        let named = LOCK_FILES.into_iter().find(|&(_, manager)| Some(manager) == named);
        // A package in a monorepo has its lock file further up.
        let top = crate::root_of(self.0).unwrap_or_else(|| self.0.to_owned());
        let locked = |folder: &Path| LOCK_FILES.into_iter().find(|(file, _)| folder.join(file).is_file());
        let found = named.or_else(|| self.0.ancestors().take_while(|folder| folder.starts_with(&top)).find_map(locked));
        let command = |script: &str| format!("{} run {script}", found.map_or("npm", |(_, manager)| manager));
        let partners = [format!("{script}:stop")].into_iter().chain((script == "start").then(|| "stop".to_owned()));
        let stop = partners.into_iter().find(|name| scripts.contains_key(name));
        plan("package.json", command(script), stop.as_deref().map(command))
    }

    fn compose(&self) -> Option<RunPlan> {
        let file = self.first(&["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"])?;
        // `down` would also delete the containers, and what they hold.
        plan(file, "docker compose up", Some("docker compose stop".to_owned()))
    }

    fn targets(&self) -> Option<(&'static str, Vec<String>)> {
        let file = self.first(&["GNUmakefile", "makefile", "Makefile"])?;
        let text = self.text(file)?;
        let rules =
            text.lines().filter(|line| !line.starts_with(['\t', '#', '.'])).filter_map(|line| line.split_once(':'));
        let rules =
            rules.filter(|(names, rest)| !names.contains('=') && !rest.trim_start_matches(':').starts_with('='));
        Some((file, rules.flat_map(|(names, _)| names.split_whitespace()).map(str::to_owned).collect()))
    }

    fn make(&self) -> Option<RunPlan> {
        let (file, targets) = self.targets()?;
        let command = |names: &[&str]| {
            names.iter().find(|name| targets.iter().any(|target| target == *name)).map(|name| format!("make {name}"))
        };
        plan(file, command(&STARTERS)?, command(&["stop", "down"]))
    }

    fn cargo(&self) -> Option<RunPlan> {
        let manifest = self.text("Cargo.toml")?;
        let has_program = ["src/main.rs", "src/bin"].iter().any(|path| self.0.join(path).exists())
            || ["[[bin]]", "[workspace]"].iter().any(|table| manifest.contains(table));
        plan("Cargo.toml", has_program.then_some("cargo run")?, None)
    }

    fn python(&self) -> Option<RunPlan> {
        let file = self.first(&["manage.py", "main.py", "app.py", "server.py", "__main__.py"])?;
        let python = match self.first(&["uv.lock", "poetry.lock", ".venv/bin/python", "venv/bin/python"]) {
            Some("uv.lock") => "uv run python",
            Some("poetry.lock") => "poetry run python",
            own => own.unwrap_or("python3"),
        };
        plan(file, format!("{python} {file}{}", if file == "manage.py" { " runserver" } else { "" }), None)
    }

    fn go(&self) -> Option<RunPlan> {
        let package = match (self.first(&["go.mod"])?, self.first(&["main.go"])) {
            (_, Some(_)) => ".".to_owned(),
            (_, None) => format!("./cmd/{}", only_entry(self.0.join("cmd"), Path::is_dir)?),
        };
        plan("go.mod", format!("go run {}", shlex::try_quote(&package).ok()?), None)
    }

    fn dotnet(&self) -> Option<RunPlan> {
        let is_project = |path: &Path| {
            path.extension().is_some_and(|kind| ["csproj", "fsproj", "vbproj"].iter().any(|known| kind == *known))
        };
        plan(&only_entry(self.0.to_owned(), is_project)?, "dotnet run", None)
    }
}
