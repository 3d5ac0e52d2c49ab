//! One client on stdin and stdout: a thread for each direction, and no runtime.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    net::Shutdown,
    os::fd::AsFd,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use rustix::event::{PollFd, PollFlags, poll};
use tieline_client::{Error, Hub};

use super::pending::{CHUNK_BYTES, track};

pub fn serve(hub: &Hub) -> anyhow::Result<()> {
    let mut from_hub = hub.link()?.stream;
    let mut to_hub = from_hub.try_clone()?;
    // Unbuffered, so that a batch of lines is one write.
    let mut stdin = Blocking(io::stdin().as_fd().try_clone_to_owned()?.into());
    let mut stdout = Blocking(io::stdout().as_fd().try_clone_to_owned()?.into());
    let (mut requests, mut answers) = track(None);
    let client_left = Arc::new(AtomicBool::new(false));

    let left = client_left.clone();
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = stdin.read(&mut buffer) {
            requests.note(&buffer[..length]);
            if to_hub.write_all(&buffer[..length]).is_err() {
                return;
            }
        }
        requests.note(b"\n");
        left.store(true, Ordering::SeqCst);
        // The hub answers what is pending, and then closes.
        to_hub.shutdown(Shutdown::Write).ok();
    });

    let mut buffer = vec![0; CHUNK_BYTES];
    while let Ok(length @ 1..) = from_hub.read(&mut buffer) {
        stdout.write_all(&answers.complete(&buffer[..length]))?;
    }
    let failures = answers.fail_the_rest();
    stdout.write_all(&failures)?;
    if failures.is_empty() && client_left.load(Ordering::SeqCst) { Ok(()) } else { Err(Error::Lost.into()) }
}

/// Reads nothing beyond it.
pub fn first_line() -> anyhow::Result<String> {
    let mut stdin = Blocking(io::stdin().as_fd().try_clone_to_owned()?.into());
    let (mut line, mut byte) = (Vec::new(), [0]);
    while stdin.read(&mut byte)? == 1 && byte != *b"\n" {
        line.extend(byte);
    }
    Ok(String::from_utf8(line)?)
}

/// Waits even if the parent left the descriptor non-blocking, as Node does with one that it shares.
struct Blocking(File);

impl Blocking {
    fn when<T>(&self, ready: PollFlags, mut attempt: impl FnMut(&File) -> io::Result<T>) -> io::Result<T> {
        loop {
            match attempt(&self.0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => poll(&mut [PollFd::new(&self.0, ready)], None)?,
                outcome => return outcome,
            };
        }
    }
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when(PollFlags::IN, |mut file| file.read(buffer))
    }
}

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when(PollFlags::OUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
