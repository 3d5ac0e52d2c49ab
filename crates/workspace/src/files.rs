use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use ignore::WalkBuilder;
use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use serde::Serialize;

/// A root can be a whole home folder or a slow mount, so a scan stops at either limit.
const MAX_ENTRIES: usize = 300_000;
const MAX_SCAN_TIME: Duration = Duration::from_secs(5);
const MAX_MATCHES: usize = 50;

/// The files and folders below some roots, without those that git ignores.
#[derive(Debug, Default)]
pub struct FileIndex {
    roots: Vec<String>,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    root: usize,
    path: Box<str>,
    match_type: MatchType,
}

/// The protocol's `FuzzyFileSearchResult`, whose fields are in snake case.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FileMatch {
    pub root: String,
    /// Relative to `root`.
    pub path: String,
    pub match_type: MatchType,
    pub file_name: String,
    pub score: u32,
    /// The characters of `path` that matched, in order.
    pub indices: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum MatchType {
    File,
    Directory,
}

impl FileIndex {
    /// What cannot be read, or has a name that is not UTF-8, is left out.
    pub fn scan(roots: &[PathBuf]) -> Self {
        let started = Instant::now();
        let entries = roots.iter().enumerate().flat_map(|(index, root)| {
            let mut walk = WalkBuilder::new(root);
            walk.hidden(false).follow_links(true).filter_entry(|found| found.file_name() != ".git");
            walk.build().flatten().filter(|found| found.depth() > 0).filter_map(move |found| {
                let match_type = if found.file_type()?.is_dir() { MatchType::Directory } else { MatchType::File };
                Some(Entry { root: index, path: found.path().strip_prefix(root).ok()?.to_str()?.into(), match_type })
            })
        });
        Self {
            roots: roots.iter().map(|root| root.to_string_lossy().into_owned()).collect(),
            entries: entries.take(MAX_ENTRIES).take_while(|_| started.elapsed() < MAX_SCAN_TIME).collect(),
        }
    }

    /// The best matches first. An empty query has none.
    pub fn search(&self, query: &str) -> Vec<FileMatch> {
        let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        if pattern.atoms.is_empty() {
            return Vec::new();
        }
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        let mut scored =
            Vec::from_iter(self.entries.iter().filter_map(|entry| {
                Some((pattern.score(Utf32Str::new(&entry.path, &mut buffer), &mut matcher)?, entry))
            }));
        scored.sort_unstable_by_key(|&(score, entry)| (std::cmp::Reverse(score), &entry.path, entry.root));
        let best = scored.into_iter().take(MAX_MATCHES).map(|(score, entry)| {
            let mut indices = Vec::new();
            pattern.indices(Utf32Str::new(&entry.path, &mut buffer), &mut matcher, &mut indices);
            indices.sort_unstable();
            indices.dedup();
            FileMatch {
                root: self.roots[entry.root].clone(),
                path: entry.path.to_string(),
                match_type: entry.match_type,
                file_name: entry.path.rsplit('/').next().unwrap_or_default().to_owned(),
                score,
                indices,
            }
        });
        best.collect()
    }
}

/// Every file at or below `path`, hidden and ignored ones too. Links are not followed.
pub fn files_below(path: &std::path::Path) -> impl Iterator<Item = (std::path::PathBuf, std::fs::Metadata)> + use<> {
    let found = ignore::WalkBuilder::new(path).standard_filters(false).build().flatten();
    found.filter_map(|found| Some((found.path().to_owned(), found.metadata().ok().filter(|file| !file.is_dir())?)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_search_ranks_files_and_folders_and_leaves_out_what_git_ignores() {
        let folder = tempfile::tempdir().unwrap();
        for file in [".git/main", "built/main.o", "src/main.rs", "src/my_train.rs", ".main/x"] {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        fs::write(folder.path().join(".gitignore"), "built/\n").unwrap();
        std::os::unix::fs::symlink(".", folder.path().join("loop")).unwrap();
        let index = FileIndex::scan(&[folder.path().to_owned(), folder.path().join("missing")]);

        let found = index.search("MAIN");
        let paths = Vec::from_iter(found.iter().map(|found| found.path.as_str()));
        assert_eq!(paths, ["src/main.rs", ".main", ".main/x", "src/my_train.rs"]);
        assert_eq!((found[0].file_name.as_str(), &found[0].indices[..]), ("main.rs", &[4, 5, 6, 7][..]));
        assert_eq!(found[1].match_type, MatchType::Directory);
        assert_eq!(index.search(" "), []);
    }
}
