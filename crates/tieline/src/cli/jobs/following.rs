//! Waiting for jobs at a terminal: the progress line, approvals, and Ctrl-C.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use tieline_client::{Client, Events, Hub};
use tieline_protocol::{
    JobResult, Question, ThreadId,
    methods::{JobApproveParams, JobCancelParams, JobList, JobProgress, JobWaitParams, Method},
    one_line,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
};

use super::{NAME, placed, printing};
use crate::output;

const ERASE_LINE: &str = "\r\x1b[K";

/// Make it before the jobs are started, so that an early Ctrl-C is not missed.
pub struct Foreground {
    interrupts: Signal,
    /// The one on which the jobs were started.
    connection: Option<(Client, Events)>,
}

impl Foreground {
    pub fn new() -> io::Result<Self> {
        Ok(Self { interrupts: signal(SignalKind::interrupt())?, connection: None })
    }

    pub async fn start<M: Method>(&mut self, hub: &Hub, params: &M) -> anyhow::Result<M::Response> {
        let (started, connection) = super::start(hub, params).await?;
        self.connection = Some(connection);
        Ok(started)
    }

    /// Waits for jobs that this command has started. Ctrl-C cancels them.
    pub async fn own(mut self, hub: &Hub, jobs: &[JobResult]) -> anyhow::Result<JobList> {
        let params =
            JobWaitParams { jobs: jobs.iter().map(|job| job.thread_id.to_string()).collect(), ..Default::default() };
        if let Some(ended) = self.wait(hub, params.clone()).await? {
            return Ok(ended);
        }
        let cancel = async {
            let cancels =
                params.jobs.iter().map(async |job| hub.call(NAME, &JobCancelParams { job: job.clone() }).await);
            futures_util::future::try_join_all(cancels).await?;
            hub.call(NAME, &params).await.map(|list| all_placed(hub, list))
        };
        tokio::select! {
            ended = cancel => Ok(ended?),
            _ = self.interrupts.recv() => std::process::exit(printing::INTERRUPTED.into()),
        }
    }

    /// `None` after Ctrl-C.
    pub async fn wait(&mut self, hub: &Hub, params: JobWaitParams) -> anyhow::Result<Option<JobList>> {
        let mut screen = Screen {
            is_terminal: io::stderr().is_terminal(),
            began: Instant::now(),
            jobs: BTreeMap::new(),
            asked: None,
        };
        let params = JobWaitParams { asks: screen.is_terminal && io::stdin().is_terminal(), ..params };
        let (sender, mut progress) = mpsc::unbounded_channel();
        let mut ended = std::pin::pin!(
            hub.wait_on(self.connection.take(), NAME, &params, move |progress| drop(sender.send(progress)))
        );
        let mut typed = BufReader::new(tokio::io::stdin()).lines();
        loop {
            tokio::select! {
                ended = &mut ended => return Ok(Some(all_placed(hub, ended?))),
                _ = self.interrupts.recv() => return Ok(None),
                Some(progress) = progress.recv() => drop(screen.jobs.insert(progress.thread_id.clone(), progress)),
                line = typed.next_line(), if screen.asked.is_some() => {
                    let allow = line?.is_some_and(|line| ["y", "yes"].contains(&line.trim().to_lowercase().as_str()));
                    if let Some((job, question)) = screen.asked.take() {
                        screen.jobs.remove(&job);
                        if let Err(error) = hub.call(NAME, &JobApproveParams { job: job.to_string(), question: question.id, allow }).await {
                            output::note(error);
                        }
                    }
                }
                () = tokio::time::sleep(Duration::from_secs(1)), if screen.is_terminal => {}
            }
            screen.draw(params.asks);
        }
    }
}

pub fn all_placed(hub: &Hub, list: JobList) -> JobList {
    JobList { jobs: list.jobs.into_iter().map(|job| placed(hub, job)).collect(), ..list }
}

struct Screen {
    is_terminal: bool,
    began: Instant,
    jobs: BTreeMap<ThreadId, JobProgress>,
    asked: Option<(ThreadId, Question)>,
}

impl Screen {
    fn draw(&mut self, asks: bool) {
        let is_open = |(job, question): &(ThreadId, Question)| {
            self.jobs.get(job).is_some_and(|job| job.question.as_ref() == Some(question))
        };
        if self.asked.as_ref().is_some_and(is_open) || !self.is_terminal {
            return;
        }
        if self.asked.take().is_some() {
            output::note("\nThat was settled elsewhere.");
        }
        let approval = |job: &JobProgress| {
            Some((job.thread_id.clone(), job.question.clone().filter(|question| asks && question.is_approval)?))
        };
        self.asked = self.jobs.values().find_map(approval);
        self.write(ERASE_LINE);
        if let Some((job, question)) = &self.asked {
            output::note(format_args!("Job {job} needs your approval.\n{}", question.text));
            // What was typed before the question is no answer to it.
            rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush).ok();
            return self.write("Allow it, this once? [y/N] ");
        }
        let seconds = self.began.elapsed().as_secs();
        let doing = Vec::from_iter(self.jobs.values().filter(|job| !job.status.has_ended()).map(ToString::to_string))
            .join(" | ");
        // With wrapping off, the terminal cuts a line that is too long.
        self.write(&format!("\x1b[?7l{}:{:02} {}\x1b[?7h", seconds / 60, seconds % 60, one_line(&doing, 400)));
    }

    fn write(&self, text: &str) {
        if self.is_terminal {
            io::stderr().write_all(text.as_bytes()).ok();
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.write(ERASE_LINE);
    }
}
