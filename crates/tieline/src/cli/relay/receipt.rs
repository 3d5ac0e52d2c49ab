use std::{process::ExitCode, time::Duration};

use tieline_client::Hub;
use tieline_protocol::methods::{Delivery, MessageReadParams, MessageReleaseParams, Receipt, Want};

use super::NAME;
use crate::{
    cli::{duration, hosts, jobs::printing::TIMED_OUT},
    output,
};

const UNKNOWN: u8 = 3;

/// Say what has become of a message
///
/// `delivered` means that the recipient's model was given the text. The exit status is as for `send`.
#[derive(clap::Args)]
pub struct Args {
    /// The message's id
    pub(super) id: String,
    /// Let a held message go to its recipient. Read it first
    #[arg(long, conflicts_with = "decline")]
    allow: bool,
    /// Drop a message that tieline still has
    #[arg(long)]
    decline: bool,
    #[command(flatten)]
    report: Report,
}

#[derive(clap::Args)]
pub struct Report {
    /// Wait until it is delivered, or for the answer if one is wanted, for at most DURATION or else 10m
    #[arg(long, value_name = "DURATION", num_args = 0..=1,  default_missing_value = "10m", value_parser = duration::parse)]
    wait: Option<Duration>,
    /// Print the receipt as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { id, allow, decline, report }: Args, hub: &Hub) -> anyhow::Result<ExitCode> {
    if allow || decline {
        hub.call(NAME, &MessageReleaseParams { id: id.clone(), allow }).await?;
    }
    let status =
        report.print(hub, &hub.wait(NAME, &MessageReadParams { id, until_ms: report.until_ms() }, drop).await?)?;
    Ok(if decline { ExitCode::SUCCESS } else { status })
}

impl Report {
    pub fn until_ms(&self) -> Option<i64> {
        self.wait.map(duration::from_now)
    }

    pub fn print(&self, hub: &Hub, receipt: &Receipt) -> anyhow::Result<ExitCode> {
        let Receipt { id, to, state, transport, .. } = receipt;
        let id = hosts::address(id, hosts::name(hub).as_deref());
        let detail = receipt.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        let summary = format!("{state} {id} (to {to} by {transport}){detail}");
        match (&receipt.answer, &receipt.held) {
            _ if self.json => output::json(receipt)?,
            // A script takes all of stdout for the answer.
            (answer, _) if self.wait.is_some() && receipt.want == Want::Reply => {
                output::note(summary);
                answer.iter().try_for_each(|answer| output::line(answer.trim_end_matches('\n')))?;
            }
            (Some(answer), _) => output::line(format_args!("{summary}\n\n{answer}"))?,
            (_, Some(held)) => output::line(format_args!("{summary}\n\nFrom {}:\n{}", held.from, held.text))?,
            (None, None) => output::line(summary)?,
        }
        Ok(match state {
            Delivery::Failed => ExitCode::FAILURE,
            _ if self.wait.is_some() && !receipt.is_settled() => {
                output::note(format_args!("The wait ran out. `tieline receipt {id} --wait` waits on."));
                TIMED_OUT.into()
            }
            Delivery::Unknown => UNKNOWN.into(),
            Delivery::Queued | Delivery::Delivered | Delivery::Answered => ExitCode::SUCCESS,
        })
    }
}
