use std::{io::IsTerminal, process::ExitCode};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tieline_client::Hub;
use tieline_protocol::{
    ItemId,
    methods::{MAX_BODY_BYTES, MessageSendParams, PeerListParams, Want},
};
use tokio::io::AsyncReadExt;

use super::{NAME, is_run_by_session, receipt::Report};
use crate::{cli::jobs::stdin::decode, usage_error};

/// Send a message to a live session, and print the receipt
///
/// An idle session wakes up. A busy one gets the message when its turn ends.
///
/// Exit status: 0 if it is queued, delivered or answered, 1 if it failed, 3 if nobody can tell, and 124 if the wait ran
/// out.
#[derive(clap::Args)]
pub struct Args {
    /// The session's address, a unique part of that, its name, or its agent if no other live session has that
    pub(super) to: String,
    /// The message [default: stdin]
    text: Option<String>,
    /// What to ask for in return
    #[arg(long, default_value = "none", ignore_case = true, value_parser = wants())]
    want: Want,
    /// Put it into the running turn, and do not wait for that to end
    #[arg(long)]
    steer: bool,
    /// The id of the message that this answers
    #[arg(long, value_name = "ID")]
    reply_to: Option<String>,
    /// The message's id. Sending it again then does no harm
    #[arg(long, value_name = "KEY")]
    id: Option<String>,
    /// Type it into the session's tmux pane, once its input box is empty
    #[arg(long, value_name = "TRANSPORT", value_parser = ["tmux"], conflicts_with = "steer")]
    via: Option<String>,
    #[command(flatten)]
    report: Report,
}

fn wants() -> impl TypedValueParser<Value = Want> {
    PossibleValuesParser::new(["none", "ack", "reply"])
        .try_map(|name| serde_json::from_value::<Want>(name.to_lowercase().into()))
}

pub async fn run(args: Args, hub: &Hub) -> anyhow::Result<ExitCode> {
    let Args { to, text, want, steer, reply_to, id, via, report } = args;
    let text = match text.filter(|text| text != "-") {
        Some(text) => text,
        None => read_stdin(via.is_some()).await?,
    };
    // With an id, the call can be made again of the next hub.
    let id = id.or_else(|| Some(ItemId::generate().to_string()));
    // Only this machine's hub knows which chain that agent is in.
    let agents_hop = match is_run_by_session() && hub.host().is_some() {
        true => Some(hub.here().call(NAME, &PeerListParams {}).await?.hop),
        false => None,
    };
    let params = MessageSendParams {
        to,
        text,
        want,
        steer,
        tmux: via.is_some(),
        agents_hop,
        reply_to,
        id,
        until_ms: report.until_ms(),
    };
    report.print(hub, &hub.wait(NAME, &params, drop).await?)
}

async fn read_stdin(is_one_line: bool) -> anyhow::Result<String> {
    if std::io::stdin().is_terminal() {
        return Err(usage_error("there is no message; give one as an argument or on stdin"));
    }
    // Enough to be over the hub's limit in any encoding.
    let mut bytes = Vec::new();
    tokio::io::stdin().take(4 * MAX_BODY_BYTES as u64).read_to_end(&mut bytes).await?;
    let text = decode(&bytes);
    Ok(if is_one_line { text.trim_end_matches(['\r', '\n']).to_owned() } else { text })
}
