//! One gateway thread's task. It stands between the hub and an ordinary Codex session.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};
use tieline_protocol::{Error, Fields, TurnError, UserInput};

use super::{Gateway, border::Border, local::Calls};
use crate::{Command, Event, Open, Port, Session, codex::session::serve, responses::data_url};

const OPENING_LIMIT: Duration = Duration::from_mins(1);

pub async fn run(gateway: Gateway, open: Open, mut port: Port) {
    let (context, cwd) = (open.context.clone(), open.settings.cwd.clone());
    let connected = async {
        let copy = match gateway.settings.sync.is_some() && !open.bare {
            true => Some(gateway.syncs.first_cycle(&context, &gateway.id, &cwd).await?),
            false => None,
        };
        let workspace = copy.as_ref().and_then(|copy| copy.workspace_id.clone());
        Ok::<_, Error>((gateway.server(&context, &cwd, workspace).await?, copy))
    };
    // The sync goes on for as long as `copy` is held.
    let (server, copy) = match connected.await {
        Ok(connected) => connected,
        Err(error) => return drop(port.events.send(vec![Event::Failed(TurnError::other(error))]).await),
    };
    let mut border = Border::new(&gateway, &open);
    let (Session { commands, mut events }, far_port) = Session::pair();
    let opening = border.opening(open, copy.as_ref().map(|copy| copy.remote_path.clone().into()));
    tokio::spawn(serve(Ok(server), None, opening, far_port));
    let mut calls = Calls::new(context, port.events.clone(), commands.clone());

    let mut patience = std::pin::pin!(tokio::time::sleep(OPENING_LIMIT));
    loop {
        let for_hub = tokio::select! {
            command = port.commands.recv() => match command {
                Some(Command::Call { call, method, params }) => {
                    let params = with_images_inside(params, &cwd).await;
                    if method == "turn/interrupt" {
                        calls.halt();
                    }
                    match params.and_then(|params| border.outgoing(call, &method, params)) {
                        Ok(params) => drop(commands.send(Command::Call { call, method, params })),
                        Err(error) => drop(port.events.send(vec![Event::Reply { call, result: Err(error) }]).await),
                    }
                    continue;
                }
                Some(command) => {
                    calls.take_answer(command).into_iter().for_each(|command| drop(commands.send(command)));
                    continue;
                }
                None => break,
            },
            batch = events.recv() => match batch {
                Some(batch) => batch,
                None => break,
            },
            () = &mut patience, if !border.is_ready => {
                let silent = format!("the gateway `{}` did not open the thread; try again", gateway.id);
                port.events.send(vec![Event::Failed(TurnError::other(silent))]).await.ok();
                return;
            }
        };
        let mut passed = Vec::with_capacity(for_hub.len());
        for event in for_hub {
            let Some(event) = border.incoming(event) else { continue };
            if matches!(event, Event::TurnEnded { .. } | Event::Failed(_)) {
                calls.end().await;
            }
            passed.extend(calls.sift(event, &border));
        }
        if !passed.is_empty() && port.events.send(passed).await.is_err() {
            break;
        }
    }
    calls.end().await;
    drop((calls, commands));
    while events.recv().await.is_some() {}
}

/// A gateway cannot open a file of this machine.
async fn with_images_inside(mut params: Fields, cwd: &Path) -> Result<Fields, Error> {
    let Some(mut input) = params.get::<Vec<Value>>("input") else { return Ok(params) };
    for part in &mut input {
        if let Ok(UserInput::LocalImage { path }) = serde::Deserialize::deserialize(&*part) {
            let url = data_url(&cwd.join(path)).await.map_err(|refusal| Error::invalid(refusal.message))?;
            *part = json!({ "type": "image", "url": url });
        }
    }
    params.set("input", input);
    Ok(params)
}
