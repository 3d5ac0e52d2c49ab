use std::{
    io,
    path::{Path, PathBuf},
    process::{Child, Stdio},
    sync::Mutex,
};

use tieline_config::{Environment, Stamp};
use tieline_protocol::GitInfo;

use super::Git;
use crate::small_file;

const MAX_REF_BYTES: u64 = 4096;
const MAX_REMEMBERED: usize = 32;

/// Every turn asks, and the answer takes two runs of git.
static REMEMBERED: Mutex<Vec<(Sources, GitInfo)>> = Mutex::new(Vec::new());

/// The state of the files that the answer comes from.
#[derive(PartialEq)]
struct Sources {
    folder: PathBuf,
    head: String,
    branch: Option<String>,
    others: [Option<Stamp>; 3],
}

impl Sources {
    /// `None` where `.git` is a file, as in a linked worktree, since these files are then elsewhere.
    fn of(root: &Path) -> Option<Self> {
        let folder = root.join(".git");
        let read = |name: &str| String::from_utf8(small_file::read(&folder.join(name), MAX_REF_BYTES)?).ok();
        let head = read("HEAD")?;
        let branch = head.strip_prefix("ref: ").and_then(|name| read(name.trim_end()));
        let others = ["config", "packed-refs", "reftable/tables.list"].map(|name| Stamp::of(&folder.join(name)));
        Some(Self { folder, head, branch, others })
    }
}

/// The commit, branch and origin of the repository that holds `cwd`, if there is one and git can read it.
pub fn git_info(environment: &Environment, cwd: &Path) -> Option<GitInfo> {
    let root = super::root_of(cwd)?;
    let Some(sources) = Sources::of(&root) else { return ask_git(environment, &root) };
    let remembered = || REMEMBERED.lock().expect("nothing panics while holding it");
    if let Some((_, info)) = remembered().iter().find(|(known, _)| *known == sources) {
        return Some(info.clone());
    }
    let info = ask_git(environment, &root)?;
    // They may have changed while git ran.
    if Sources::of(&root).as_ref() == Some(&sources) {
        let mut remembered = remembered();
        remembered.truncate(MAX_REMEMBERED);
        remembered.insert(0, (sources, info.clone()));
    }
    Some(info)
}

fn ask_git(environment: &Environment, root: &Path) -> Option<GitInfo> {
    let git = Git::new(environment, root).ok()?;
    let start = |args: &[&str]| git.command(args).stderr(Stdio::null()).spawn();
    let head = start(&["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"]);
    let origin_url = printed(start(&["remote", "get-url", "origin"])).map(|url| without_credentials(&url));
    let (sha, reference) = match printed(head) {
        Some(head) => (head.lines().next().map(str::to_owned), head.lines().nth(1)?.to_owned()),
        // A branch with no commit yet.
        None => (None, printed(start(&["symbolic-ref", "HEAD"]))?),
    };
    Some(GitInfo { sha, branch: reference.strip_prefix("refs/heads/").map(str::to_owned), origin_url })
}

fn printed(child: io::Result<Child>) -> Option<String> {
    let output = child.ok()?.wait_with_output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

/// Git takes addresses that a URL parser refuses, so this cuts by text. A token can be the user, the password or in
/// the query; only SSH's user is part of the address.
pub fn without_credentials(url: &str) -> String {
    let (prefix, rest) = url.split_at(url.find("://").map_or(0, |scheme| scheme + 3));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    if prefix.is_empty() || prefix.contains("ssh") {
        let user = login.split(':').next().unwrap_or_default();
        return format!("{prefix}{user}{}{host}{path}", if user.is_empty() { "" } else { "@" });
    }
    format!("{prefix}{host}{}", path.split(['?', '#']).next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, process::Command};

    use super::*;

    #[test]
    fn an_address_keeps_no_secret() {
        for (url, clean) in [
            ("https://me:p@ss@example.test/a/b@c.git", "https://example.test/a/b@c.git"),
            ("https://token@example.test:8443/a?access_token=x", "https://example.test:8443/a"),
            ("ssh://git:secret@example.test/a", "ssh://git@example.test/a"),
            ("git@example.test:a/b.git", "git@example.test:a/b.git"),
            ("/srv/a@b", "/srv/a@b"),
        ] {
            assert_eq!(without_credentials(url), clean);
        }
    }

    #[test]
    fn a_repository_reads_unborn_on_a_branch_and_detached_without_running_its_programs() {
        let folder = tempfile::tempdir().unwrap();
        let cwd = folder.path();
        let variables = [("PATH", std::env::var("PATH").unwrap()), ("HOME", cwd.display().to_string())];
        let environment = Environment::new(BTreeMap::from(variables.map(|(name, value)| (name.to_owned(), value))));
        let git = |args: &str| {
            let mut command = Command::new("git");
            command.args(args.split(' ')).current_dir(cwd).env_clear().envs(environment.variables());
            printed(command.stdout(Stdio::piped()).spawn()).unwrap()
        };
        assert_eq!(git_info(&environment, cwd), None);

        git("init -q -b topic/a");
        std::fs::write(cwd.join("HEAD"), "a file with a revision's name").unwrap();
        let unborn = GitInfo { branch: Some("topic/a".into()), ..GitInfo::default() };
        assert_eq!(git_info(&environment, cwd), Some(unborn.clone()));

        git("-c user.name=A -c user.email=a@example.test commit -q --allow-empty -m first");
        git("remote add origin https://me:secret@example.test/a");
        let sha = Some(git("rev-parse HEAD"));
        let born = GitInfo { sha, origin_url: Some("https://example.test/a".into()), ..unborn };
        assert_eq!(git_info(&environment, cwd), Some(born.clone()));

        for change in [
            "-c user.name=A -c user.email=a@example.test commit -q --allow-empty -m second",
            "pack-refs --all",
            "reset -q HEAD~",
        ] {
            git(change);
            assert_eq!(git_info(&environment, cwd), Some(GitInfo { sha: Some(git("rev-parse HEAD")), ..born.clone() }));
        }

        git("switch -q --detach");
        git("config core.fsmonitor >ran");
        git("config core.pager >ran");
        assert_eq!(git_info(&environment, cwd), Some(GitInfo { branch: None, ..born }));
        assert!(!cwd.join("ran").exists());

        std::fs::write(cwd.join(".git/HEAD"), "ref: /dev/zero").unwrap();
        assert_eq!(git_info(&environment, cwd), None);
    }
}
