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

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_duration_is_the_sum_of_its_parts(days in 0..999u64, minutes in 0..9999u64, seconds in 0..99u64, gap in " ?") {
            let expected = Duration::from_secs(days * 86_400 + minutes * 60 + seconds);
            prop_assert_eq!(parse(&format!("{gap}{days}D{gap}{minutes}{gap}m{gap}{seconds}s")), Ok(expected));
        }

        #[test]
        fn any_text_is_a_duration_or_gets_advice(text in r"([0-9]{1,20}|[-+.,: ]|P|T|w|d|h|m|ms|mo|y|ago|inf|\PC){0,5}") {
            match parse(&text) {
                Ok(duration) => prop_assert!(from_now(duration) > 0),
                Err(advice) => prop_assert!(advice.contains("such as") || advice.contains("as in")),
            }
        }
    }
}
