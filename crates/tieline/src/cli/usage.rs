use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tieline_protocol::{
    AccountKind, Tokens,
    methods::{AgentLimits, LimitWindow, UsageGrouping, UsageParams, UsageRow},
};

use crate::output;

/// Add up turns and tokens, show who paid for them, and what is left of each account's limits
#[derive(clap::Args)]
pub struct Args {
    /// Count from then on: 90m, 7d, 1mo, 2027-01-31, "2027-01-31 09:00", today or yesterday
    #[arg(long, value_name = "WHEN", value_parser = super::since::parse)]
    since: Option<Timestamp>,
    /// What each row stands for
    #[arg(long, default_value = "model")]
    by: By,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Model,
    Day,
    Project,
}

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let (by, heading) = match args.by {
        By::Model => (UsageGrouping::Model, "MODEL"),
        By::Day => (UsageGrouping::Day, "DAY"),
        By::Project => (UsageGrouping::Project, "PROJECT"),
    };
    let time_zone = TimeZone::system().iana_name().map(str::to_owned);
    if time_zone.is_none() && by == UsageGrouping::Day {
        output::note("Days are in UTC, because the local time zone has no name. Set TZ to one such as Europe/Paris.");
    }
    let params =
        UsageParams { since_ms: args.since.map(Timestamp::as_millisecond), by, time_zone, without_limits: false };
    let usage = super::connect(overrides).await?.call(&params).await?;
    if args.json {
        return Ok(output::json(&usage)?);
    }
    print_rows(heading, &usage.rows)?;
    if !usage.limits.is_empty() {
        output::line("\nLimits")?;
    }
    Ok(usage.limits.iter().try_for_each(print_limits)?)
}

fn print_rows(heading: &str, rows: &[UsageRow]) -> std::io::Result<()> {
    if rows.is_empty() {
        return output::line("No turns.");
    }
    let cells = |names: [&str; 3], turns: u64, tokens: Tokens| {
        let numbers = [turns, tokens.input_tokens, tokens.cached_input_tokens, tokens.output_tokens];
        names.map(str::to_owned).into_iter().chain(numbers.map(|number| number.to_string())).collect()
    };
    let mut tokens = Tokens::default();
    rows.iter().for_each(|row| tokens += row.tokens);
    let total = (rows.len() > 1).then(|| cells(["total", "", ""], rows.iter().map(|row| row.turns).sum(), tokens));
    let rows = rows.iter().map(|row| cells([&row.key, row.agent.as_str(), payer(row.account)], row.turns, row.tokens));
    output::table(&[heading, "AGENT", "ACCOUNT", "TURNS", "INPUT", "CACHED", "OUTPUT"], 4, rows.chain(total))
}

fn payer(account: AccountKind) -> &'static str {
    match account {
        AccountKind::Subscription => "subscription",
        AccountKind::ApiKey => "API key",
        AccountKind::CloudProvider => "cloud provider",
        AccountKind::Endpoint => "endpoint",
        AccountKind::Unknown => "unknown",
    }
}

fn print_limits(AgentLimits { agent, windows, credits, error }: &AgentLimits) -> std::io::Result<()> {
    if windows.is_empty() && credits.is_none() {
        return output::line(format_args!("{agent}: {}", error.as_deref().unwrap_or("none reported")));
    }
    windows.iter().try_for_each(|LimitWindow { name, used_percent, window_duration_mins, resets_at }| {
        let length = window_duration_mins.map(|minutes| match minutes % (24 * 60) {
            0 => format!(" of the {}d limit", minutes / (24 * 60)),
            _ => format!(" of the {:#} limit", SignedDuration::from_mins(minutes.min(u32::MAX.into()).cast_signed())),
        });
        let reset = resets_at.map(|time| format!(", resets {}", output::local_time(time)));
        let (length, reset) = (length.unwrap_or_default(), reset.unwrap_or_default());
        let name = name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        output::line(format_args!("{agent}{name}: {used_percent:.0}%{length} used{reset}"))
    })?;
    credits.iter().try_for_each(|credits| output::line(format_args!("{agent} credits: {credits}")))
}
