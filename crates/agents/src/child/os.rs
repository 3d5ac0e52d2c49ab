//! What only Linux can do for a keeper.

use std::{io, process::Command};

/// Whether a process whose parent has ended becomes the keeper's child.
pub const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

/// Makes this process adopt the orphans of `command`, and has `command` told to end when this process dies.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn bind_to_this_process(command: &mut Command) -> io::Result<()> {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

    set_child_subreaper(Some(getpid()))?;
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn bind_to_this_process(_command: &mut Command) -> io::Result<()> {
    Ok(())
}
