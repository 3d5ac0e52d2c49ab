use tieline_client::Hub;
use tieline_protocol::{
    methods::{Peer, PeerList, PeerListParams},
    one_line,
};

use super::NAME;
use crate::output;

const NAME_CHARS: usize = 40;

/// List the live sessions that `send` can reach
///
/// They are the hub's open threads, and the `claude` and `codex` sessions that run on their own.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON: an array of sessions
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { json }: Args, hub: &Hub) -> anyhow::Result<()> {
    let PeerList { peers, held } = hub.connect(NAME).await?.0.call(&PeerListParams {}).await?;
    if json {
        output::json(&peers)?;
    } else if peers.is_empty() {
        output::note("No live sessions.");
    } else {
        let header = ["ADDRESS", "NAME", "AGENT", "STATE", "QUEUED", "TRANSPORT", "FOLDER"];
        output::table(&header, 0, peers.iter().map(cells))?;
    }
    for message in held {
        output::note(format_args!("A message to {} waits for you: `tieline receipt {}`", message.to, message.id));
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
