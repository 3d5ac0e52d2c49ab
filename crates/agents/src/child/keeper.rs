//! The process between the hub and an agent, which ends all the agent's descendants when either of them goes.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::File,
    io::{self, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::fd::{AsFd, OwnedFd},
    process::{Command, ExitCode},
    thread,
    time::Duration,
};

use rustix::{
    io::{Errno, FdFlags},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags},
    process::{Pid, Signal, WaitOptions, kill_process, wait},
};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{DEFAULT_GRACE, os, succession};

/// The wait status of a program that could not be run, as a shell reports it.
const NOT_RUN: i32 = 127 << 8;

/// The body of `tieline keeper HOME PROGRAM ARGS…`, given those arguments.
pub fn keep(args: Vec<OsString>) -> ExitCode {
    let report = |status: i32| File::from(io::stdin().as_fd().try_clone_to_owned()?).write_all(&status.to_be_bytes());
    match run(&args) {
        Ok(status) => {
            // With the hub gone there is nobody to tell.
            let _ = report(status);
            ExitCode::SUCCESS
        }
        Err(cause) => {
            eprintln!("error: {cause}\nhint: only the hub starts `tieline keeper`");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[OsString]) -> io::Result<i32> {
    let [home, program, args @ ..] = args else { return Err(io::Error::other("no program was named")) };
    let [stdin, stdout, stderr] = receive_streams()?;
    // The agent can run without the lock, as when the disk is full.
    let _generation = succession::join(home.as_ref());
    let mut command = Command::new(program);
    command.args(args).stdin(stdin).stdout(stdout).stderr(stderr.try_clone()?);
    os::bind_to_this_process(&mut command)?;
    let program = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(cause) => {
            let _ = writeln!(File::from(stderr), "cannot run {}: {cause}", program.display());
            return Ok(NOT_RUN);
        }
    };
    drop((command, stderr));

    thread::spawn(move || stop_on_request(program));
    let status = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if ended == program => break status.as_raw(),
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
    };
    // A process that is killed hands its children to us, and they are found in the next round.
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => {
                // What we may not signal, such as a command under sudo, is not waited for.
                if kill_all(&descendants()) == 0 {
                    break;
                }
                thread::sleep(Duration::from_millis(5));
            }
            Err(_) => break,
        }
    }
    kill_all(&descendants_by_group());
    Ok(status)
}

fn receive_streams() -> io::Result<[OwnedFd; 3]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(io::stdin(), &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let mut streams = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            streams.extend(received);
        }
    }
    streams.iter().try_for_each(|stream| rustix::io::fcntl_setfd(stream, FdFlags::CLOEXEC))?;
    streams.try_into().map_err(|_| io::Error::other("no streams were sent"))
}

/// Waits until the hub asks for a stop, or is gone.
fn stop_on_request(program: Pid) {
    let mut millis = [0; 4];
    let asked = io::stdin().read_exact(&mut millis);
    let grace = asked.map_or(DEFAULT_GRACE, |()| Duration::from_millis(u32::from_be_bytes(millis).into()));
    if !os::ADOPTS_ORPHANS {
        // They can be found only while the program lives.
        kill_all(descendants().iter().filter(|&&process| process != program));
    }
    let _ = kill_process(program, Signal::TERM);
    thread::sleep(grace);
    let _ = kill_process(program, Signal::KILL);
}

/// Returns how many were signalled.
fn kill_all<'a>(processes: impl IntoIterator<Item = &'a Pid>) -> usize {
    processes.into_iter().filter(|&&process| kill_process(process, Signal::KILL).is_ok()).count()
}

/// Every process as its id and its parent's.
fn processes() -> Vec<(u32, u32)> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
    system.processes().iter().filter_map(|(id, process)| Some((id.as_u32(), process.parent()?.as_u32()))).collect()
}

fn others(ids: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Pid> {
    ids.into_iter().filter(|&id| id != std::process::id()).filter_map(|id| Pid::from_raw(id.cast_signed()))
}

fn descendants() -> Vec<Pid> {
    let (processes, mut family) = (processes(), BTreeSet::from([std::process::id()]));
    while let Some((child, _)) = processes.iter().find(|(id, parent)| family.contains(parent) && !family.contains(id)) {
        family.insert(*child);
    }
    others(family).collect()
}

/// Where orphans go to the system, those that stayed in our process group can still be found.
fn descendants_by_group() -> Vec<Pid> {
    if os::ADOPTS_ORPHANS {
        return Vec::new();
    }
    let ours = |process: &Pid| rustix::process::getpgid(Some(*process)) == Ok(rustix::process::getpid());
    others(processes().into_iter().map(|(id, _)| id)).filter(ours).collect()
}
