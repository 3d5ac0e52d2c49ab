//! Runs `sshai sync`, reads how it is doing, and starts it again when it ends.

use std::time::Duration;

use tieline_protocol::{methods::WorkspaceSyncState as State, one_line};
use tokio::{io::AsyncRead, time::Instant};

use super::{Progress, Supervised};
use crate::{Child, Context, LineReader};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
const LOG_LINES: usize = 200;

pub async fn keep_running(context: &Context, sync: &Supervised) {
    let mut is_wanted = sync.is_wanted.subscribe();
    loop {
        drop(is_wanted.wait_for(|is_wanted| *is_wanted).await);
        tokio::select! {
            () = with_restarts(context, sync) => {}
            _ = is_wanted.changed() => {}
        }
    }
}

async fn with_restarts(context: &Context, sync: &Supervised) {
    let mut pause = FIRST_PAUSE;
    loop {
        sync.progress.send_modify(|now| (now.status.state, now.has_cycled) = (State::Starting, false));
        let started = Instant::now();
        let cause = run(context, sync).await;
        if started.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        sync.progress.send_modify(|now| {
            now.log(format!("{cause}. Trying again in {} s.", pause.as_secs_f32()));
            (now.status.state, now.status.detail, now.has_cycled) = (State::Failed, cause, false);
        });
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Gives the reason why it ended.
async fn run(context: &Context, sync: &Supervised) -> String {
    let Some(program) = context.environment.executables("sshai").next() else {
        return "`sshai` is not on PATH".to_owned();
    };
    let spawned = async {
        let plan = sync.plan.clone();
        let arguments = tokio::task::spawn_blocking(move || plan.arguments()).await?;
        Child::spawn(context, &program, &arguments, context.environment.variables(), "/".as_ref())
    };
    let (mut child, pipes) = match spawned.await {
        Ok(spawned) => spawned,
        Err(cause) => return format!("sshai cannot be started: {cause}"),
    };
    // Its stdout names files, which could be called anything. Its reports are on stderr.
    let (_, last_words, status) = tokio::join!(
        follow(pipes.stdout, sync, Progress::log),
        follow(pipes.stderr, sync, Progress::take_report),
        child.wait()
    );
    let status = status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
    format!("sshai ended ({status}){}", last_words.map(|line| format!(": {line}")).unwrap_or_default())
}

/// Gives the last line.
async fn follow(stream: impl AsyncRead + Unpin, sync: &Supervised, take: fn(&mut Progress, String)) -> Option<String> {
    let (mut reader, mut last) = (LineReader::new(stream), None);
    while let Some(lines) = reader.next().await {
        for line in lines.iter().map(|line| one_line(&String::from_utf8_lossy(line), 500)) {
            sync.progress.send_modify(|now| take(now, line.clone()));
            last = Some(line);
        }
    }
    last
}

impl Progress {
    fn log(&mut self, line: String) {
        let log = &mut self.status.log;
        log.drain(..(log.len() + 1).saturating_sub(LOG_LINES));
        log.push(line);
    }

    /// A cycle ends with a line such as `9 local / 7 remote entries, 7 unchanged, hashed 2/0, applied 1, 1 conflicts in 0.1s`.
    fn take_report(&mut self, line: String) {
        if line.starts_with(|c: char| c.is_ascii_digit()) && line.contains(" remote entries, ") {
            self.status.state = match (line.contains(" failed"), line.contains(" conflicts")) {
                (true, _) => State::Failed,
                (false, true) => State::Conflicts,
                (false, false) => State::Synced,
            };
            self.has_cycled |= self.status.state != State::Failed;
            self.status.detail.clone_from(&line);
        }
        self.log(line);
    }
}
