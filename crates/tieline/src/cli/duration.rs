//! A length of time, as people write it.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    if text.parse::<f64>().is_ok() {
        return Err(format!("a number needs a unit, as in {text}s or {text}m"));
    }
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = duration.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration.ok_or_else(|| "write a duration such as 90s, 5m or 2h".to_owned())
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// In Unix milliseconds.
pub fn from_now(duration: Duration) -> i64 {
    tieline_protocol::now_ms().saturating_add_unsigned(millis(duration))
}
