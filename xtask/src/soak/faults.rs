//! What goes wrong meanwhile.

use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};
use testkit::Process;
use tokio::time::{Instant, sleep};

use super::Soak;

pub fn is_hub(process: &Process) -> bool {
    process.args.starts_with(&["hub".to_owned(), "serve".to_owned()])
}

fn role(process: &Process) -> &str {
    match &*process.name {
        _ if is_hub(process) => "hub",
        "tieline" if process.args.first().is_some_and(|first| first == "app-server") => "front",
        name => name,
    }
}

pub async fn cause(soak: &Soak, mut random: Rng, mean_ms: u64, spares_hub: Instant) {
    loop {
        sleep(Duration::from_millis(random.u64(..=2 * mean_ms))).await;
        if Instant::now() >= soak.ends {
            return;
        }
        [&soak.world.anthropic, &soak.world.openai, &soak.endpoint].iter().for_each(|api| api.forget_requests());
        let wanted = ["hub", "hub", "claude", "codex", "front"][random.usize(..5)];
        let victims = Vec::from_iter(soak.world.processes().into_iter().filter(|process| role(process) == wanted));
        let Some(victim) = random.choice(victims).and_then(|process| Pid::from_raw(process.pid.cast_signed())) else {
            continue;
        };
        let pause = Duration::from_millis(random.u64(200..2000));
        let choice = random.u8(..3);
        soak.ledger.lock().note(format!("a {wanted} meets fault {choice}"));
        let fault = match (wanted, choice) {
            ("hub", 0) if Instant::now() >= spares_hub => continue,
            ("hub", 1) if cfg!(target_os = "linux") => {
                limit_files(victim, Some(0));
                sleep(pause).await;
                limit_files(victim, None);
                "had a full disk"
            }
            (_, 0 | 1) => {
                kill_process(victim, Signal::KILL).ok();
                "was killed"
            }
            _ => {
                kill_process(victim, Signal::STOP).ok();
                sleep(pause).await;
                kill_process(victim, Signal::CONT).ok();
                "was paused"
            }
        };
        soak.ledger.count(format!("times that a {wanted} {fault}"));
    }
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn limit_files(process: Pid, bytes: Option<u64>) {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, prlimit};
        prlimit(Some(process), Resource::Fsize, Rlimit { current: bytes, maximum: None }).ok();
    }
}
