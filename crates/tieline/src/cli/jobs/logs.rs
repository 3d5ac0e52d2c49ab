use tieline_client::Hub;
use tieline_protocol::methods::JobLogParams;

use super::NAME;
use crate::output;

/// Print what a job has done, a line for each step
#[derive(clap::Args)]
pub struct Args {
    /// The job's id, a unique start or end of the id, or its name
    #[arg(value_name = "ID")]
    pub(super) job: String,
    /// Go on until the job has ended
    #[arg(short, long)]
    follow: bool,
    /// Print each step as a line of JSON: `{"time": …, "text": …}`
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { job, follow, json }: Args, hub: &Hub) -> anyhow::Result<()> {
    let mut params = JobLogParams { job, offset: 0, follow };
    loop {
        let page = hub.wait(NAME, &params, drop).await?;
        if page.text.is_empty() {
            return Ok(());
        }
        for line in page.text.lines() {
            let (time, text) = line.split_once(' ').unwrap_or_default();
            if json { output::json(&serde_json::json!({"time": time, "text": text})) } else { output::line(line) }?;
        }
        params.offset = page.offset;
    }
}
