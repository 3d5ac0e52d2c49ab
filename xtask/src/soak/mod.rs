//! Many threads and clients doing random things while processes are killed or paused and the store cannot grow.
//!
//! The seed fixes what each client chooses, but not how their steps interleave.

mod audit;
mod belongings;
mod connection;
mod faults;
mod footprint;
mod ledger;
mod model;
mod user;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_util::future::join_all;
use testkit::{CODEX_MODEL, ScriptedApi, World};
use tokio::time::Instant;

use self::{belongings::Belongings, ledger::Ledger};

const MODELS: [&str; 5] = ["sonnet", CODEX_MODEL, CODEX_MODEL, "local/plain", "local/plain"];

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1800)]
    seconds: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many threads are in use at a time
    #[arg(long, default_value_t = 50)]
    threads: usize,
    #[arg(long, default_value_t = 10)]
    clients: usize,
    /// The mean time between faults
    #[arg(long, default_value_t = 3500)]
    fault_ms: u64,
    /// Delete stored turns before the audit, to show that the run can fail
    #[arg(long)]
    sabotage: bool,
}

impl Args {
    /// The run that the tests end with.
    pub const SHORT: Self = Self { seconds: 40, seed: 1, threads: 10, clients: 5, fault_ms: 3500, sabotage: false };
}

struct Soak {
    world: World,
    endpoint: ScriptedApi,
    ledger: Ledger,
    threads: usize,
    ends: Instant,
}

pub async fn run(args: Args) -> Result<()> {
    let (world, endpoint, ledger) = (World::new().await, ScriptedApi::responses().await, Ledger::default());
    world.configure(&format!("agent_idle = \"20s\"\n[endpoints.local]\nbase_url = \"{}\"\n", endpoint.url));
    let belongings = Belongings::lay_out(&world).await;
    for api in [&world.anthropic, &world.openai, &endpoint] {
        api.always("", model::replies(ledger.clone(), world.outside.clone()));
    }
    let length = Duration::from_secs(args.seconds);
    let soak = Soak { world, endpoint, ledger, threads: args.threads, ends: Instant::now() + length };
    let mut random = Rng::with_seed(args.seed);

    // The last third spares the hub, so that a leak has time to show.
    let spares_hub = soak.ends - length / 3;
    let users = Vec::from_iter((0..args.clients).map(|_| user::work(&soak, random.fork())));
    tokio::join!(
        join_all(users),
        faults::cause(&soak, random.fork(), args.fault_ms, spares_hub),
        footprint::watch(&soak, spares_hub)
    );
    audit::run(&soak, args.sabotage).await;
    belongings.check(&soak).await;

    let facts = soak.ledger.lock();
    facts.counts.iter().for_each(|(what, count)| println!("{count:>8}  {what}"));
    BTreeSet::from_iter(&facts.violations).iter().for_each(|violation| println!("VIOLATION  {violation}"));
    if !facts.violations.is_empty() {
        eprintln!("--- hub.log\n{}", soak.world.hub_log());
    }
    ensure!(facts.violations.is_empty(), "{} violations with seed {}", facts.violations.len(), args.seed);
    Ok(())
}
