//! The far end of `--host`. It announces its version, reads one errand, answers it, and then only moves bytes.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tieline_config::{Environment, Home};
use tieline_protocol::{
    Error, VERSION, encode_response,
    methods::{Descent, HubStatus, Transport},
};

use crate::{Hub, Link};

/// What comes before the version. Every release must keep this one line as it is.
pub(crate) const ANNOUNCEMENT: &str = "tieline-attach ";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Errand {
    /// Join the hub, in the first of these folders that exists. Answered with [`Joined`].
    Join { folders: Vec<PathBuf>, overrides: Vec<String>, descent: Descent },
    /// Send a file that the hub has made for its caller, and remove it. Answered with its size.
    Take(PathBuf),
    /// Keep this many bytes in a private file for as long as the link lasts. Answered with its path.
    Hold(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Joined {
    pub status: HubStatus,
    pub folder: PathBuf,
}

/// Serves one link on stdin and stdout. Agents get this process's environment, and nothing of the caller's.
pub fn attach(environment: &Environment) -> io::Result<()> {
    let mut input = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(format!("{ANNOUNCEMENT}{VERSION}\n").as_bytes())?;
    let mut line = String::new();
    input.read_line(&mut line)?;
    let served = serde_json::from_str(&line).map_err(io::Error::from).and_then(|errand| match errand {
        Errand::Join { folders, overrides, descent } => {
            let link = join(environment, &folders, overrides, descent)?;
            answer(&output, Joined { status: link.status, folder: link.folder })?;
            let to_hub = link.stream.try_clone()?;
            std::thread::spawn(move || {
                carry(input, &to_hub);
                to_hub.shutdown(Shutdown::Write)
            });
            carry(&link.stream, &output);
            Ok(())
        }
        Errand::Take(path) => {
            let file = take(&path)?;
            answer(&output, file.metadata()?.len())?;
            carry(file, &output);
            Ok(())
        }
        Errand::Hold(size) => {
            let home = Home::locate(environment);
            home.create().map_err(io::Error::other)?;
            let mut file = tempfile::NamedTempFile::new_in(home.path())?;
            io::copy(&mut input.by_ref().take(size), &mut file)?;
            answer(&output, file.path())?;
            carry(input, io::sink());
            Ok(())
        }
    });
    served.or_else(|cause| output.write_all(&encode_response::<()>(None, &Err(Error::failed(cause)))))
}

/// Opens a file and removes its name.
pub(crate) fn take(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    fs::remove_file(path).map(|()| file)
}

fn join(environment: &Environment, folders: &[PathBuf], overrides: Vec<String>, descent: Descent) -> io::Result<Link> {
    let mut places = folders.iter().map(|folder| environment.user_home().join(folder));
    let Some(folder) = places.clone().find_map(|place| place.canonicalize().ok().filter(|place| place.is_dir())) else {
        let missing = places.next().unwrap_or_default();
        let remedy = "name one that it has, as in --host HOST:FOLDER";
        return Err(io::Error::other(format!("there is no folder {}; {remedy}", missing.display())));
    };
    // As for any socket client, its turns go on when the link is lost.
    Hub::in_folder(environment, folder, overrides, Transport::Socket)
        .with_descent(descent)
        .link()
        .map_err(io::Error::other)
}

fn answer(mut output: &File, answer: impl Serialize) -> io::Result<()> {
    output.write_all(&encode_response(None, &Ok(answer)))
}

/// Passes on each piece as it comes, until either side ends.
fn carry(mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..length]).is_ok()
    {}
}
