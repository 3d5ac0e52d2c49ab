//! A private OpenSSH server on loopback, which makes a [`World`] another machine.

use std::{
    fs,
    net::Shutdown,
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use tokio::{
    net::TcpListener,
    process::{Child, Command},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Ran, World};

/// `sshd` insists on being started by its whole path.
pub const SSHD: &str = "/usr/sbin/sshd";
const SSH: &str = "/usr/bin/ssh";

/// Logs in with one key of its own, to one world's home and environment. Any number can run at once.
///
/// ```ignore
/// let (here, there) = (World::new().await, World::new().await);
/// let server = Sshd::start("box", &there).await;
/// server.make_known_to(&here);
/// Ran::of(&mut here.command("ssh", ["box", "echo $HOME"])).await;
/// ```
pub struct Sshd {
    /// The name that `config` gives it.
    pub host: String,
    pub port: u16,
    /// For `ssh -F`.
    pub config: PathBuf,
    state: Arc<Mutex<State>>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    is_down: bool,
    accepted: usize,
    open: Vec<(std::net::TcpStream, Child)>,
}

impl Sshd {
    pub async fn start(host: &str, world: &World) -> Self {
        let folder = world.root.join(format!("sshd-{host}"));
        fs::create_dir(&folder).unwrap();
        for key in ["host_key", "user_key"] {
            let mut keygen = world.command("/usr/bin/ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f"]);
            Ran::of(keygen.arg(folder.join(key))).await.success();
        }
        // As root it wants this folder, which its service would have made.
        if rustix::process::geteuid().is_root() && cfg!(target_os = "linux") {
            fs::create_dir_all("/run/sshd").unwrap();
        }
        // The test listens and starts `sshd -i` for each connection, so no other program can take the port first.
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        write_server_config(&folder, world);
        let config = write_client_config(&folder, host, port);

        let state = Arc::<Mutex<State>>::default();
        let listener = AbortOnDropHandle::new(tokio::spawn(accept(listener, folder, state.clone())));
        Self { host: host.to_owned(), port, config, state, _listener: listener }
    }

    /// Puts an `ssh` on that world's `PATH` which knows this host, those added before, and no other settings.
    pub fn make_known_to(&self, client: &World) {
        // `ssh` finds its settings through the password file, whatever `HOME` says.
        let all = client.home.join(".ssh/config");
        client.write(&all, fs::read_to_string(&all).unwrap_or_default() + &fs::read_to_string(&self.config).unwrap());
        let ssh = client.write(client.bin.join("ssh"), format!("#!/bin/sh\nexec {SSH} -F {} \"$@\"\n", quoted(&all)));
        fs::set_permissions(ssh, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Cuts every open connection, as a lost network does.
    pub fn drop_connections(&self) {
        for (socket, _) in &self.state.lock().unwrap().open {
            // The client may have gone first.
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    /// While it is down, it hangs up on each new connection.
    pub fn set_down(&self, is_down: bool) {
        self.state.lock().unwrap().is_down = is_down;
    }

    /// How many connections it has served.
    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().accepted
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.drop_connections();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.config.with_file_name("log")).unwrap_or_default();
            eprint!("--- sshd {}\n{log}", self.host);
        }
    }
}

async fn accept(listener: TcpListener, folder: PathBuf, state: Arc<Mutex<State>>) {
    while let Ok((socket, _)) = listener.accept().await {
        let mut state = state.lock().unwrap();
        if state.is_down {
            continue;
        }
        socket.set_nodelay(true).ok();
        let socket = socket.into_std().unwrap();
        socket.set_nonblocking(false).unwrap();
        let end = || OwnedFd::from(socket.try_clone().unwrap());
        let mut sshd = Command::new(SSHD);
        sshd.arg("-i").arg("-f").arg(folder.join("sshd_config")).arg("-E").arg(folder.join("log"));
        let started = sshd.env_clear().stdin(end()).stdout(end()).kill_on_drop(true).spawn();
        let sshd = started.unwrap_or_else(|error| panic!("cannot start {SSHD}: {error}; run `cargo xtask fetch`"));
        state.accepted += 1;
        state.open.push((socket, sshd));
    }
}

fn write_server_config(folder: &Path, world: &World) {
    let command = world.command("", [""; 0]);
    let pairs = command.as_std().get_envs().map(|(name, value)| [name, value.unwrap()].join("=".as_ref()));
    let variables = Vec::from_iter(pairs.map(quoted)).join(" ");
    let login = format!(
        r#"cd {home} && exec /usr/bin/env -i {variables} USER="$USER" SSH_CONNECTION="$SSH_CONNECTION" \
    ${{SSH_AUTH_SOCK:+"SSH_AUTH_SOCK=$SSH_AUTH_SOCK"}} /bin/sh -c "$SSH_ORIGINAL_COMMAND"
"#,
        home = quoted(&world.home),
    );
    fs::write(folder.join("login"), login).unwrap();
    // The user's own shell starts the forced command, and would read their start-up files from their true home.
    let config = format!(
        "HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\nAuthenticationMethods publickey\n\
         StrictModes no\nPermitUserRC no\nUsePAM no\nPermitOpen 127.0.0.1:* localhost:*\n\
         SetEnv HOME={folder}\nForceCommand exec /bin/sh {folder}/login\n",
        folder = folder.display(),
    );
    fs::write(folder.join("sshd_config"), config).unwrap();
}

fn write_client_config(folder: &Path, host: &str, port: u16) -> PathBuf {
    let host_key = fs::read_to_string(folder.join("host_key.pub")).unwrap();
    fs::write(folder.join("known_hosts"), format!("[127.0.0.1]:{port} {host_key}")).unwrap();
    // The default key exchange takes a tenth of a second of each side's time.
    let config = format!(
        "Host {host}\n  HostName 127.0.0.1\n  Port {port}\n  IdentityFile {folder}/user_key\n  IdentitiesOnly yes\n  \
         UserKnownHostsFile {folder}/known_hosts\n  GlobalKnownHostsFile /dev/null\n  UpdateHostKeys no\n  \
         KexAlgorithms curve25519-sha256\n",
        folder = folder.display(),
    );
    fs::write(folder.join("ssh_config"), config).unwrap();
    folder.join("ssh_config")
}

fn quoted(text: impl AsRef<std::ffi::OsStr>) -> String {
    shlex::try_quote(&text.as_ref().to_string_lossy()).unwrap().into_owned()
}
