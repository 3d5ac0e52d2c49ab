//! What the system says about another process.

pub use system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::{
        fs,
        io::Read,
        os::unix::fs::DirEntryExt,
        path::{Path, PathBuf},
    };

    /// A process chooses its own name, which need not be UTF-8.
    fn facts(process: u32, file: &str) -> Option<String> {
        // These files state no size, so they would be read in many small steps.
        let mut bytes = Vec::with_capacity(2048);
        fs::File::open(format!("/proc/{process}/{file}")).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn parent(process: u32) -> Option<u32> {
        stat(process).get(1)?.parse().ok()
    }

    /// Each as `NAME=value`, ended by a NUL.
    pub fn variables(process: u32) -> String {
        facts(process, "environ").unwrap_or_default()
    }

    /// The fields after its name.
    fn stat(process: u32) -> Vec<String> {
        let stat = facts(process, "stat").unwrap_or_default();
        stat.rsplit(") ").next().unwrap_or_default().split(' ').map(str::to_owned).collect()
    }

    /// `start` is when it started, in clock ticks since the boot, if that is known.
    pub fn is_running(process: u32, start: Option<&str>) -> bool {
        let fields = stat(process);
        fields.get(19).is_some_and(|own| fields[0] != "Z" && start.is_none_or(|start| start == own))
    }

    /// Its process group, and the one in the foreground of its terminal.
    pub fn groups(process: u32) -> Option<(i32, i32)> {
        let fields = stat(process);
        fields.get(2)?.parse().ok().zip(fields.get(5)?.parse().ok())
    }

    pub fn folder(process: u32) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{process}/cwd")).ok()
    }

    /// The files in `folder` that are locked, and by whom. Trying a lock to find out could make its owner's attempt fail.
    pub fn lock_holders(folder: &Path) -> Vec<(PathBuf, u32)> {
        let Ok(files) = folder.canonicalize().and_then(fs::read_dir) else { return Vec::new() };
        let table = fs::read_to_string("/proc/locks").unwrap_or_default();
        let lock = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
            [_, "FLOCK", _, _, process, file, ..] => file.rsplit(':').next()?.parse().ok().zip(process.parse().ok()),
            _ => None,
        };
        let locks: Vec<(u64, u32)> = table.lines().filter_map(lock).collect();
        // On some file systems the table names another device than a file's own, so the inode alone could mislead.
        let has_open = |process: u32, path: &Path| {
            // A program that guards its memory hides its files too.
            let Ok(open) = fs::read_dir(format!("/proc/{process}/fd")) else { return true };
            open.flatten().any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == path))
        };
        let holder = |file: fs::DirEntry| {
            let held = locks.iter().find(|&&(inode, process)| inode == file.ino() && has_open(process, &file.path()));
            held.map(|&(_, process)| (file.path(), process))
        };
        files.flatten().filter_map(holder).collect()
    }

    /// Line breaks in its name are escaped there.
    fn filters(process: u32) -> Option<String> {
        Some(
            facts(process, "status")?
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

    /// A keeper adopts its agent's orphans, so none leaves the hub's tree.
    pub fn may_be_a_confined_orphan(_process: u32) -> bool {
        false
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::{
        ffi::{c_char, c_int},
        path::{Path, PathBuf},
        process::Command,
    };

    use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

    fn inspect<T>(process: u32, read: impl FnOnce(&Process) -> T) -> Option<T> {
        let (mut system, id) = (System::new().ok()?, Pid::from_u32(process));
        let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always).with_cwd(UpdateKind::Always);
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

    pub fn is_running(process: u32, _start: Option<&str>) -> bool {
        parent(process).is_some()
    }

    /// Its process group, and the one in the foreground of its terminal.
    pub fn groups(process: u32) -> Option<(i32, i32)> {
        let listed = Command::new("/bin/ps").args(["-o", "pgid=", "-o", "tpgid=", "-p", &process.to_string()]).output();
        let listed = String::from_utf8(listed.ok()?.stdout).ok()?;
        let mut groups = listed.split_whitespace().filter_map(|group| group.parse().ok());
        groups.next().zip(groups.next())
    }

    pub fn folder(process: u32) -> Option<PathBuf> {
        inspect(process, |process| process.cwd().map(Path::to_owned))?
    }

    /// The files in `folder` that are open, and by whom. This system lists no locks.
    pub fn lock_holders(folder: &Path) -> Vec<(PathBuf, u32)> {
        let listed = Command::new("/usr/sbin/lsof").args(["-w", "-F", "pn", "+d"]).arg(folder).output();
        let (listed, mut process) = (listed.map(|output| output.stdout).unwrap_or_default(), None);
        let holder = |line: &str| {
            process = line.strip_prefix('p').and_then(|id| id.parse::<u32>().ok()).or(process);
            line.strip_prefix('n').map(PathBuf::from).zip(process)
        };
        String::from_utf8_lossy(&listed).lines().filter_map(holder).collect()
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

    /// An orphan goes to `launchd`, so any process in a sandbox could be an agent's.
    pub fn may_be_a_confined_orphan(process: u32) -> bool {
        !is_as_free(process, std::process::id())
    }
}
