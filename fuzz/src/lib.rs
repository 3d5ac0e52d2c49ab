//! The fuzz targets. Each takes any bytes, and panics if a parser does, or breaks a promise.
//!
//! A target has a folder of the same name in `seeds`. `cargo xtask fuzz` runs them.

mod config;
mod messages;
mod mutation;
mod shell;
mod terminal;
mod transcripts;

pub use mutation::mutate;
use tieline_agents::stages;

pub type Target = fn(&[u8]);

pub fn target(name: &str) -> Target {
    match name {
        "claude" => |input| stages::claude(&String::from_utf8_lossy(input)),
        "config" => config::read,
        "markdown" => transcripts::write_markdown,
        "messages" => messages::read,
        "responses" => |input| stages::responses(&String::from_utf8_lossy(input)),
        "shell" => shell::read,
        "terminal" => terminal::show,
        "transcript" => transcripts::read,
        _ => panic!("FUZZ_TARGET must name a folder in fuzz/seeds, and is `{name}`"),
    }
}

#[test]
fn every_seed_passes() {
    let entries = |folder: &std::path::Path| folder.read_dir().unwrap().map(Result::unwrap);
    for folder in entries(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds").as_ref()) {
        for seed in entries(&folder.path()) {
            println!("{}", seed.path().display());
            target(folder.file_name().to_str().unwrap())(&std::fs::read(seed.path()).unwrap());
        }
    }
}
