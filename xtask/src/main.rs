//! The project's only task runner: `cargo xtask --help`.

mod bench;
mod compat;
mod demo;
mod dist;
mod extension;
mod fetch;
mod fuzz;
mod soak;
mod typescript;
mod web;

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need: the pinned claude and codex, Codex's schema, the sandbox's tools, Chromium, code-server and nextest
    Fetch,
    /// Check formatting, lints and types; run it before a commit
    Check,
    /// The part of `check` for web/ and editors/, which also writes the protocol's TypeScript types
    CheckWeb,
    /// Fetch, check, and run every test. With no filter, it then tries the packages and ends with a short soak run
    Test {
        /// Passed on to `cargo nextest run`, such as part of a test's name
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Build a release in target/dist, and try its packages outside the checkout
    Dist,
    /// Build only the VS Code extension, as target/dist/tieline.vsix
    Extension,
    /// Test what tieline assumes about claude and codex on other versions of them
    Compat(compat::Args),
    /// Fuzz the parsers with libFuzzer
    Fuzz(fuzz::Args),
    /// Try tieline with the real claude and codex on scripted models, in a scratch project; needs no account
    Demo(demo::Args),
    /// Measure a release build against the speed targets, and fail if one is missed
    Bench {
        /// The rows to measure [default: all]
        rows: Vec<bench::Family>,
    },
    /// Run many threads and clients while processes are killed, and check the invariants
    Soak {
        /// Use the `tieline` that was last built
        #[arg(long)]
        no_build: bool,
        #[command(flatten)]
        args: soak::Args,
    },
    /// The part of `bench` that runs optimized
    #[command(hide = true)]
    Measure { rows: Vec<bench::Family> },
    /// The benchmark's stand-in for claude
    #[command(hide = true)]
    ReplayClaude {
        #[arg(last = true)]
        args: Vec<String>,
    },
}

fn main() -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(testkit::pinned::workspace());
    match Task::parse() {
        Task::Fetch => fetch::everything(&sh),
        Task::Check => check(&sh),
        Task::CheckWeb => web::check(&sh),
        Task::Test { args } => {
            fetch::everything(&sh)?;
            check(&sh)?;
            web::test(&sh)?;
            extension::package(&sh)?;
            let is_whole = args.is_empty();
            cmd!(sh, "cargo nextest run --workspace {args...}").run()?;
            if is_whole {
                let binary = std::env::current_exe()?.with_file_name("tieline");
                block_on(dist::package(&sh, &binary, tempfile::tempdir()?.path()))?;
                block_on(soak::run(soak::Args::SHORT))?;
            }
            Ok(())
        }
        Task::Dist => block_on(dist::run(&sh)),
        Task::Extension => extension::package(&sh),
        Task::Compat(args) => compat::run(&sh, args),
        Task::Fuzz(args) => fuzz::run(&sh, args),
        Task::Demo(args) => {
            fetch::agents(&sh)?;
            fetch::system_packages(&sh, args.screenshot)?;
            cmd!(sh, "cargo build --package tieline").run()?;
            block_on(demo::run(args))
        }
        Task::Bench { .. } => {
            fetch::agents(&sh)?;
            fetch::system_packages(&sh, true)?;
            // Two builds, so that the rig's features do not leak into the binary that is measured.
            cmd!(sh, "cargo build --release --package tieline").run()?;
            let rows = std::env::args().skip(2);
            Ok(cmd!(sh, "cargo run --release --package xtask -- measure {rows...}").run()?)
        }
        Task::Soak { no_build, args } => {
            if !no_build {
                fetch::agents(&sh)?;
                fetch::system_packages(&sh, false)?;
                cmd!(sh, "cargo build --package tieline").run()?;
            }
            block_on(soak::run(args))
        }
        Task::Measure { rows } => block_on(bench::run(&rows)),
        Task::ReplayClaude { args } => bench::replay_claude(&args),
    }
}

fn check(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    web::check(sh)?;
    Ok(cmd!(sh, "cargo clippy --workspace --all-targets --features fuzz/libfuzzer-sys -- --deny warnings").run()?)
}

/// Ctrl-C drops the task rather than the process, so that its worlds end their hubs and delete their files.
fn block_on(task: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        tokio::select! {
            done = task => done,
            _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted"),
        }
    })
}
