//! `command/exec`, which has a sandbox and answers at its end, and `process/*`, which has none and answers at once.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Mutex,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use tieline_protocol::{Error, Fields, Sandbox, SandboxMode, Settings, methods::nullable, whole_path};

use super::running::{Controls, Plan, Running, Streaming};
use crate::{
    Result,
    catalog::Catalog,
    client::{Client, ClientId, Request},
    hub::Hub,
    registry::lock,
    thread::field,
};

const USUAL_TIME: Duration = Duration::from_secs(10);
const USUAL_BYTES: usize = 1 << 20;
/// Output that is not streamed goes in one message.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// By client, by the field that names one, and by that name.
#[derive(Default)]
pub struct Commands(Mutex<HashMap<(ClientId, &'static str, String), Controls>>);

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    command: Vec<String>,
    cwd: Option<PathBuf>,
    env: Option<BTreeMap<String, Option<String>>>,
    sandbox_policy: Option<Sandbox>,
    permission_profile: Option<String>,
    tty: bool,
    size: Option<Size>,
    stream_stdin: bool,
    stream_stdout_stderr: bool,
    #[serde(deserialize_with = "nullable")]
    timeout_ms: Option<Option<u64>>,
    disable_timeout: bool,
    #[serde(deserialize_with = "nullable")]
    output_bytes_cap: Option<Option<usize>>,
    disable_output_cap: bool,
    delta_base64: Option<String>,
    close_stdin: bool,
}

#[derive(Clone, Copy, Deserialize)]
struct Size {
    rows: std::num::NonZeroU16,
    cols: std::num::NonZeroU16,
}

impl From<Size> for (u16, u16) {
    fn from(size: Size) -> Self {
        (size.rows.get(), size.cols.get())
    }
}

impl Commands {
    pub async fn serve(&self, hub: &Hub, request: &Request) -> Result<Fields> {
        let (client, method, params) = (&request.client, &*request.method, request.parse::<Params>()?);
        let key = if method.starts_with("process/") { "processHandle" } else { "processId" };
        let name = request.fields().get::<String>(key);
        let controls = || {
            let known = lock(&self.0).get(&(client.id, key, name.clone().unwrap_or_default())).cloned();
            known
                .filter(Controls::is_live)
                .ok_or_else(|| Error::invalid(format_args!("{key}: no such command is running")))
        };
        match method {
            "command/exec" | "process/spawn" => return self.start(hub, request, params, key, name.clone()).await,
            "command/exec/write" | "process/writeStdin" => {
                let bytes = BASE64_STANDARD.decode(params.delta_base64.unwrap_or_default());
                let bytes = bytes.map_err(|_| Error::invalid("deltaBase64: it is not base64"))?;
                controls()?.write(bytes, params.close_stdin).await?;
            }
            "command/exec/resize" | "process/resizePty" => {
                controls()?
                    .resize(params.size.ok_or_else(|| Error::invalid("size: give rows and cols"))?.into())
                    .await?;
            }
            "command/exec/terminate" | "process/kill" => controls()?.stop.cancel(),
            _ => return Err(Error::unsupported(method)),
        }
        Ok(Fields::default())
    }

    /// It is on record before this first yields, since a client may write to it with its very next message.
    async fn start(
        &self,
        hub: &Hub,
        request: &Request,
        params: Params,
        key: &'static str,
        name: Option<String>,
    ) -> Result<Fields> {
        let (client, is_exec) = (request.client.clone(), request.method == "command/exec");
        let is_streamed = params.tty || params.stream_stdout_stderr;
        if name.is_none() && (!is_exec || is_streamed || params.stream_stdin) {
            return Err(Error::invalid(format_args!("{key}: give the command a name, by which to reach it")));
        }
        let method = if is_exec { "command/exec/outputDelta" } else { "process/outputDelta" };
        let streaming = is_streamed.then(|| Streaming { client: client.clone(), method, names: field(key, &name) });
        let (controls, inputs) = Controls::new(client.left.child_token());
        if let Some(name) = name.clone() {
            let mut all = lock(&self.0);
            all.retain(|_, controls| controls.is_live());
            if all.contains_key(&(client.id, key, name.clone())) {
                return Err(Error::invalid(format_args!("{key}: `{name}` is still running; choose another name")));
            }
            all.insert((client.id, key, name), controls.clone());
        }
        let sandbox = if is_exec { params.sandbox(hub, &client)? } else { Sandbox::DangerFullAccess };
        let running = Running::start(&client.context, params.into_plan(&client, sandbox, is_exec)?).await?;
        // One that nobody can reach still answers a client that has stopped sending.
        let stop = if name.is_some() { controls.stop } else { client.outbox.closed.clone() };
        if is_exec {
            return Ok(running.finish(inputs, stop, streaming).await);
        }
        tokio::spawn(async move {
            let ending = running.finish(inputs, stop, streaming).await;
            client.notify("process/exited", &ending.with(key, name));
        });
        Ok(Fields::default())
    }

    pub fn forget(&self, client: ClientId) {
        lock(&self.0).retain(|(owner, ..), _| *owner != client);
    }
}

impl Params {
    fn sandbox(&self, hub: &Hub, client: &Client) -> Result<Sandbox> {
        match (&self.sandbox_policy, &self.permission_profile) {
            (Some(_), Some(_)) => Err(Error::invalid("permissionProfile: give either it or sandboxPolicy")),
            (Some(sandbox), None) => Ok(sandbox.clone()),
            (None, Some(id)) => SandboxMode::of_profile(id).map(Sandbox::from).ok_or_else(|| {
                Error::invalid(format_args!("permissionProfile: only Codex can apply `{id}`; give a sandboxPolicy"))
            }),
            (None, None) => {
                let (mut settings, cwd) = (Settings::default(), &client.context.cwd);
                let chosen = Catalog::load(hub, &client.context)?.client_settings(client, cwd)?.thread_defaults();
                settings.apply(&chosen.map_err(Error::invalid)?, cwd);
                Ok(settings.policy.sandbox)
            }
        }
    }

    fn into_plan(self, client: &Client, sandbox: Sandbox, is_exec: bool) -> Result<Plan> {
        // `command/exec` lifts a limit with a flag, and `process/spawn` with null.
        fn limit<T>(given: Option<Option<T>>, usual: T, is_lifted: bool, is_exec: bool) -> Option<T> {
            match given {
                Some(Some(given)) => Some(given),
                Some(None) if !is_exec => None,
                _ => (!is_lifted).then_some(usual),
            }
        }
        if self.command.is_empty() {
            return Err(Error::invalid("command: it is empty; name a program"));
        }
        let bytes = limit(self.output_bytes_cap, USUAL_BYTES, self.disable_output_cap, is_exec).unwrap_or(usize::MAX);
        let is_streamed = self.tty || self.stream_stdout_stderr;
        Ok(Plan {
            command: self.command,
            cwd: whole_path(&client.context.cwd, self.cwd.unwrap_or_default()),
            changes: self.env.unwrap_or_default(),
            sandbox,
            terminal: self.tty.then(|| self.size.map_or((24, 80), Into::into)),
            takes_input: self.stream_stdin,
            time: limit(
                self.timeout_ms.map(|ms| ms.map(Duration::from_millis)),
                USUAL_TIME,
                self.disable_timeout,
                is_exec,
            ),
            bytes: if is_streamed { bytes } else { bytes.min(MAX_KEPT_BYTES) },
        })
    }
}
