//! Memory a second after `initialize`, summed over the processes. A page that they share counts once.

use std::{fs, path::Path, time::Duration};

use testkit::{Process, pinned};

use super::{
    sampling::interleaved,
    server::Server,
    table::{Row, Target},
};

pub async fn measure() -> Vec<Row> {
    let (tieline, codex) = (Server::tieline().await, Server::codex().await);
    [&tieline.world.binary, &pinned::codex()].into_iter().for_each(|program| forget_cached(program));
    let [idle] = interleaved(5, async || idle_megabytes(&tieline).await, async || idle_megabytes(&codex).await).await;
    vec![Row::new("Idle memory, front and hub", "codex", idle, "MB", Target::AtMost(0.25))]
}

/// How much of a program is mapped depends on how its file came into the page cache, so both start from the disk.
fn forget_cached(program: &Path) {
    let file = fs::File::open(program).unwrap();
    file.sync_all().unwrap();
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
}

async fn idle_megabytes(server: &Server) -> [f64; 1] {
    let client = server.connect().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let idle = megabytes(&server.processes());
    server.shut_down(&client).await;
    [idle]
}

pub fn megabytes(processes: &[Process]) -> f64 {
    processes.iter().map(|process| shared_out(process.pid).unwrap_or(process.resident_bytes)).sum::<u64>() as f64 / 1e6
}

/// The most that a process has had resident.
pub fn peak_megabytes(process: u32) -> f64 {
    bytes_in(process, "status", "VmHWM:").unwrap() as f64 / 1e6
}

/// The process's PSS, which divides each shared page among its users. Only Linux has it.
fn shared_out(process: u32) -> Option<u64> {
    bytes_in(process, "smaps_rollup", "Pss:")
}

fn bytes_in(process: u32, file: &str, field: &str) -> Option<u64> {
    let memory = fs::read_to_string(format!("/proc/{process}/{file}")).ok()?;
    let kilobytes = memory.lines().find_map(|line| line.strip_prefix(field))?.trim().strip_suffix(" kB")?;
    Some(kilobytes.parse::<u64>().ok()? * 1024)
}
