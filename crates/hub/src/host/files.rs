//! `fs/*`. All of it blocks.

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use tieline_agents::Context;
use tieline_protocol::{Error, Fields, TurnId};

use super::WholePath;
use crate::{Result, methods::holds_secrets, thread::field};

/// In base64 it must stay below what gets a client disconnected.
const MAX_READ_BYTES: u64 = 20 << 20;
const MAX_SUBFOLDERS: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    #[serde(alias = "sourcePath")]
    path: WholePath,
    destination_path: Option<WholePath>,
    data_base64: Option<String>,
    recursive: Option<bool>,
    force: Option<bool>,
    resolve_symlinks_through: Option<WholePath>,
    subdirectories: Option<Vec<PathBuf>>,
}

pub fn serve(context: &Context, method: &str, params: &Fields) -> Result<Fields> {
    let act: fn(&Path, &Params) -> io::Result<Fields> = match method {
        "fs/readFile" => |path, _| read(path),
        "fs/writeFile" => write,
        "fs/getMetadata" => |path, _| describe(path),
        "fs/readDirectory" => |path, _| list(path),
        "fs/createDirectory" => {
            |path, params| done(fs::DirBuilder::new().recursive(params.recursive != Some(false)).create(path))
        }
        "fs/createUniqueDirectory" => create_unique,
        "fs/remove" => remove,
        "fs/copy" => copy,
        _ => return Err(Error::unsupported(method)),
    };
    let params: Params = params.parse()?;
    let path = &params.path.0;
    let result = match ["fs/readFile", "fs/copy"].contains(&method) && holds_secrets(context, path) {
        true => refuse("it holds a login or tokens, which tieline never reads"),
        false => act(path, &params),
    };
    result.map_err(|cause| Error::invalid(format_args!("{}: {cause}", path.display())))
}

fn refuse<T>(reason: &str) -> io::Result<T> {
    Err(io::Error::other(reason))
}

fn done(result: io::Result<()>) -> io::Result<Fields> {
    result.map(|()| Fields::default())
}

fn read(path: &Path) -> io::Result<Fields> {
    match fs::metadata(path)? {
        // Opening a pipe would wait for ever.
        file if !file.is_file() => refuse("it is not a file"),
        file if file.len() > MAX_READ_BYTES => refuse("it is over 20 MiB; open it on its own machine"),
        _ => Ok(field("dataBase64", BASE64_STANDARD.encode(fs::read(path)?))),
    }
}

fn write(path: &Path, params: &Params) -> io::Result<Fields> {
    match params.data_base64.as_ref().map(|data| BASE64_STANDARD.decode(data)) {
        _ if fs::metadata(path).is_ok_and(|file| !file.is_file()) => refuse("it is not a file"),
        Some(Ok(bytes)) => done(fs::write(path, bytes)),
        _ => refuse("dataBase64 is missing, or is not base64"),
    }
}

fn describe(path: &Path) -> io::Result<Fields> {
    let own = fs::symlink_metadata(path)?;
    let file = fs::metadata(path).unwrap_or_else(|_| own.clone());
    let ms = |time: io::Result<SystemTime>| {
        time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_millis() as u64
    };
    Ok(field("isDirectory", file.is_dir())
        .with("isFile", file.is_file())
        .with("isSymlink", own.is_symlink())
        .with("sizeBytes", file.is_file().then_some(file.len()))
        .with("createdAtMs", ms(file.created()))
        .with("modifiedAtMs", ms(file.modified())))
}

fn list(folder: &Path) -> io::Result<Fields> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    let entries = entries.iter().map(|entry| {
        let (is_folder, is_file) =
            fs::metadata(entry.path()).map_or((false, false), |file| (file.is_dir(), file.is_file()));
        field("fileName", entry.file_name().to_string_lossy()).with("isDirectory", is_folder).with("isFile", is_file)
    });
    Ok(field("entries", Vec::from_iter(entries)))
}

fn create_unique(wanted: &Path, params: &Params) -> io::Result<Fields> {
    let inner = params.subdirectories.as_deref().unwrap_or_default();
    let is_name = |path: &PathBuf| matches!(Vec::from_iter(path.components())[..], [Component::Normal(_)]);
    let (Some(parent), Some(name)) = (wanted.parent(), wanted.file_name()) else { return refuse("it has no name") };
    if inner.len() > MAX_SUBFOLDERS || !inner.iter().all(is_name) {
        return refuse("subdirectories takes up to 16 plain names");
    }
    let may_be_link =
        |folder: &&Path| params.resolve_symlinks_through.as_ref().is_some_and(|through| through.0.starts_with(folder));
    if parent.ancestors().filter(|folder| !may_be_link(folder)).any(Path::is_symlink) {
        return refuse("there is a symbolic link on the way; name it in resolveSymlinksThrough");
    }
    fs::create_dir_all(parent)?;
    let suffixes = (1..=100).map(|number| if number == 1 { String::new() } else { format!("-{number}") });
    for suffix in suffixes.chain([format!("-{}", TurnId::generate())]) {
        let path = parent.join(format!("{}{suffix}", name.display()));
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
            created => created?,
        }
        let has_inner = inner.iter().all(|name| fs::create_dir(path.join(name)).is_ok());
        return Ok(field("path", path).with("subdirectoriesCreated", has_inner));
    }
    Err(ErrorKind::AlreadyExists.into())
}

fn remove(path: &Path, params: &Params) -> io::Result<Fields> {
    done(match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && params.force != Some(false) => Ok(()),
        Err(error) => Err(error),
        Ok(file) if !file.is_dir() => fs::remove_file(path),
        Ok(_) if params.recursive == Some(false) => fs::remove_dir(path),
        Ok(_) => fs::remove_dir_all(path),
    })
}

fn copy(from: &Path, params: &Params) -> io::Result<Fields> {
    let Some(WholePath(to)) = &params.destination_path else { return refuse("destinationPath is missing") };
    let (real, nearest) = (from.canonicalize().ok(), to.ancestors().find_map(|folder| folder.canonicalize().ok()));
    match fs::symlink_metadata(from)? {
        _ if real.zip(nearest).is_some_and(|(from, to)| to.starts_with(from)) => {
            refuse("the destination is itself, or inside it")
        }
        file if file.is_dir() && params.recursive != Some(true) => refuse("it is a folder; set recursive"),
        file if !file.is_dir() && !file.is_file() && !file.is_symlink() => refuse("it is not a file or a folder"),
        _ => done(copy_tree(from, to)),
    }
}

/// Links are copied as links, and pipes and sockets are left out.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    match fs::symlink_metadata(from)? {
        file if file.is_symlink() => std::os::unix::fs::symlink(fs::read_link(from)?, to),
        file if file.is_file() => match fs::metadata(to) {
            // Copying onto a link to the same file would empty it.
            Ok(there) if (there.dev(), there.ino()) == (file.dev(), file.ino()) => Ok(()),
            Ok(there) if !there.is_file() => refuse("something that is not a file is at the destination"),
            _ => fs::copy(from, to).map(drop),
        },
        file if file.is_dir() => {
            fs::create_dir_all(to)?;
            fs::read_dir(from)?
                .try_for_each(|entry| entry.and_then(|entry| copy_tree(&entry.path(), &to.join(entry.file_name()))))
        }
        _ => Ok(()),
    }
}
