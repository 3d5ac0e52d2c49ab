//! Runs the targets of `fuzz/` under libFuzzer, on the stable toolchain.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub struct Args {
    /// The name of a folder in fuzz/seeds [default: each in turn]
    target: Option<String>,
    /// How long each target runs
    #[arg(long, default_value = "60", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Passed on to libFuzzer
    #[arg(last = true)]
    libfuzzer: Vec<String>,
}

pub fn run(sh: &Shell, Args { target, seconds, libfuzzer }: Args) -> Result<()> {
    let folders = sh.read_dir("fuzz/seeds")?;
    let known = Vec::from_iter(folders.iter().filter_map(|folder| folder.file_name()?.to_str()));
    let chosen = target.as_deref().map_or_else(|| known.clone(), |target| vec![target]);
    ensure!(known.contains(&chosen[0]), "there is no such target; use one of: {}", known.join(", "));

    // Only our own crates are built again. The dependencies are those of the tests.
    cmd!(sh, "cargo build --workspace --bin fuzz --features fuzz/link")
        .env("RUSTC_WORKSPACE_WRAPPER", sh.current_dir().join("fuzz/instrument"))
        .run()?;
    let (time, libfuzzer) = (format!("-max_total_time={seconds}"), &libfuzzer);
    for name in chosen {
        let (corpus, found) = (sh.create_dir(format!("target/fuzz/{name}"))?, format!("target/fuzz/{name}-"));
        cmd!(
            sh,
            "target/debug/fuzz {time} -timeout=5 -artifact_prefix={found} {libfuzzer...} {corpus} fuzz/seeds/{name}"
        )
        .env("FUZZ_TARGET", name)
        .run()
        .with_context(|| format!("`FUZZ_TARGET={name} target/debug/fuzz FILE` repeats what was found"))?;
    }
    Ok(())
}
