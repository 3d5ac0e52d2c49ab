use std::fmt::Display;

use tieline_client::Hub;
use tieline_protocol::{
    methods::{Peer, PeerListParams},
    one_line,
};

use crate::{cli::hosts, output};

const NAME_CHARS: usize = 40;

/// List the live sessions that `send` can reach
///
/// They are the hub's open threads, and the `claude` and `codex` sessions that run on their own. Those on the
/// `hosts` of config.toml are listed too, as ADDRESS@HOST.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON: an array of sessions
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { json }: Args, hub: &Hub) -> anyhow::Result<()> {
    let (mut peers, mut held) = (Vec::new(), Vec::new());
    for (host, list) in hosts::survey(hub, &PeerListParams {}).await? {
        let address = |id: &dyn Display| hosts::address(id, host.as_deref());
        peers.extend(list.peers.into_iter().map(|peer| Peer { address: address(&peer.address), ..peer }));
        held.extend(list.held.iter().map(|message| (address(&message.to), address(&message.id))));
    }
    if json {
        output::json(&peers)?;
    } else if peers.is_empty() {
        output::note("No live sessions.");
    } else {
        let header = ["ADDRESS", "NAME", "AGENT", "STATE", "QUEUED", "TRANSPORT", "FOLDER"];
        output::table(&header, 0, peers.iter().map(cells))?;
    }
    for (to, id) in held {
        output::note(format_args!("A message to {to} waits for you: `tieline receipt {id}`"));
    }
    Ok(())
}

fn cells(peer: &Peer) -> Vec<String> {
    vec![
        format!("{}{}", peer.address, if peer.is_caller { " (you)" } else { "" }),
        one_line(peer.name.as_deref().unwrap_or("-"), NAME_CHARS),
        peer.agent.clone(),
        if peer.busy { "busy" } else { "idle" }.to_owned(),
        peer.queued.map_or_else(|| "?".to_owned(), |count| count.to_string()),
        peer.transport.to_string(),
        peer.cwd.display().to_string(),
    ]
}
