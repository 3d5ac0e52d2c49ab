//! The processes of one world, known by their environment, since agents and hubs leave their process groups.

use std::{
    ffi::OsString,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::World;
use crate::{DEADLINE, eventually};

pub(super) const MARKER: &str = "TESTKIT_WORLD";

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    /// The file name of what it runs, such as `claude`, `codex`, `tieline` or `sleep`.
    pub name: String,
    /// The arguments after the program.
    pub args: Vec<String>,
    pub resident_bytes: u64,
    pub cpu: Duration,
}

impl World {
    /// The live processes that this world started, and their descendants.
    pub fn processes(&self) -> Vec<Process> {
        // Codex gives an MCP server few variables, but `HOME` is one, and is as unique to the world.
        let marks = [(MARKER, &self.root), ("HOME", &self.home)];
        let marks = marks.map(|(name, path)| OsString::from(format!("{name}={}", path.display())));
        let details = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu();
        let details = details.with_environ(UpdateKind::Always).with_cmd(UpdateKind::Always);
        let system = inspect(ProcessesToUpdate::All, details);
        let alive = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
        let ours = alive.filter(|process| process.environ().iter().any(|variable| marks.contains(variable)));
        let mut processes = Vec::from_iter(ours.map(|process| Process {
            pid: process.pid().as_u32(),
            name: process.name().to_string_lossy().into_owned(),
            args: process.cmd().iter().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect(),
            resident_bytes: process.memory(),
            cpu: Duration::from_millis(process.accumulated_cpu_time()),
        }));
        processes.sort_by_key(|process| process.pid);
        processes
    }

    pub fn processes_named(&self, name: &str) -> Vec<Process> {
        self.processes().into_iter().filter(|process| process.name == name).collect()
    }

    pub fn is_running(&self, pid: u32) -> bool {
        self.processes().iter().any(|process| process.pid == pid)
    }

    /// Sends SIGKILL to one of this world's processes, and waits until it is gone.
    pub async fn kill(&self, pid: u32) {
        assert!(self.is_running(pid), "process {pid} is not running in this world");
        kill(pid);
        self.gone(pid).await;
    }

    /// Waits for one of this world's processes to end.
    pub async fn gone(&self, pid: u32) {
        // A dying process loses its environment first, while its other threads may still hold locks and sockets.
        eventually(&format!("process {pid} to end"), async || has_ended(pid)).await;
    }

    /// Repeats, because a process may start another just before it is killed.
    pub(super) fn kill_all(&self) {
        let (start, mut dying) = (Instant::now(), Vec::new());
        while start.elapsed() < DEADLINE {
            dying.extend(self.processes().iter().map(|process| process.pid).inspect(|pid| kill(*pid)));
            if dying.is_empty() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
            dying.retain(|pid| !has_ended(*pid));
        }
    }
}

fn kill(pid: u32) {
    // It may have ended by itself since it was listed.
    kill_process(Pid::from_raw(pid as i32).expect("a process id is positive"), Signal::KILL).ok();
}

fn has_ended(pid: u32) -> bool {
    let pid = sysinfo::Pid::from_u32(pid);
    let system = inspect(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing().with_tasks());
    system.process(pid).is_none_or(|process| {
        let no_other_thread = process.tasks().into_iter().flatten().all(|task| *task == pid);
        process.status() == ProcessStatus::Zombie && no_other_thread
    })
}

fn inspect(which: ProcessesToUpdate<'_>, details: ProcessRefreshKind) -> System {
    let mut system = System::new().expect("this system's processes can be listed");
    system.refresh_processes_specifics(which, true, details);
    system
}
