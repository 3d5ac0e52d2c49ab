//! What the system says about another process.

pub use system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::{fs, path::PathBuf};

    fn status(process: u32) -> Option<String> {
        // A process chooses its own name, which need not be UTF-8. Line breaks in it are escaped.
        fs::read(format!("/proc/{process}/status")).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn parent(process: u32) -> Option<u32> {
        status(process)?.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    }

    /// Each as `NAME=value`, ended by a NUL.
    pub fn variables(process: u32) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{process}/environ")).unwrap_or_default()).into_owned()
    }

    fn filters(process: u32) -> Option<String> {
        Some(
            status(process)?
                .lines()
                .filter(|line| line.starts_with("NoNewPrivs") || line.starts_with("Seccomp"))
                .collect(),
        )
    }

    fn mounts(process: u32) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{process}/ns/mnt")).ok()
    }

    /// Whether no sandbox lies between a process and its ancestor. A sandbox has other mounts or more filters, and no
    /// process inside can undo that.
    pub fn is_as_free(process: u32, ancestor: u32) -> bool {
        // A program that guards its memory hides its mounts too.
        let outside = mounts(ancestor).or_else(|| mounts(std::process::id()));
        mounts(process).is_some_and(|own| Some(own) == outside)
            && filters(process).is_some_and(|own| Some(own) == filters(ancestor))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::ffi::{c_char, c_int};

    use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

    fn inspect<T>(process: u32, read: impl FnOnce(&Process) -> T) -> Option<T> {
        let (mut system, id) = (System::new().ok()?, Pid::from_u32(process));
        let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, details);
        system.process(id).map(read)
    }

    pub fn parent(process: u32) -> Option<u32> {
        inspect(process, |process| process.parent().map_or(0, Pid::as_u32))
    }

    /// Each as `NAME=value`, ended by a NUL.
    pub fn variables(process: u32) -> String {
        let join = |process: &Process| process.environ().iter().map(|pair| format!("{}\0", pair.display())).collect();
        inspect(process, join).unwrap_or_default()
    }

    /// Whether no sandbox lies between a process and its ancestor. Seatbelt sandboxes do not nest.
    #[allow(unsafe_code)]
    pub fn is_as_free(process: u32, _ancestor: u32) -> bool {
        unsafe extern "C" {
            fn sandbox_check(process: c_int, operation: *const c_char, filter: c_int, ...) -> c_int;
        }
        // SAFETY: given no operation, it only reports whether the process has a sandbox, and reads no other argument.
        unsafe { sandbox_check(process.cast_signed(), std::ptr::null(), 0) == 0 }
    }
}
