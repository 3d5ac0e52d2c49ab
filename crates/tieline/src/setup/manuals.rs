//! Shell completions and man pages, made from the same definitions as `--help`.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::{Cli, output};

pub fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    // The generator panics when its reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tieline", &mut script);
    io::stdout().write_all(&script)
}

pub fn write_man_pages(folder: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(output::line(format_args!("The man pages are in {}.", folder.display()))?)
}
