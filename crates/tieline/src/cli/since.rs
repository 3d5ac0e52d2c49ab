//! A moment in the past, as people write it.

use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{Date, DateTime},
};

pub fn parse(text: &str) -> Result<Timestamp, String> {
    parse_at(text.trim(), &ZonedDateTime::now())
}

fn parse_at(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let is_number = |text: &str| !text.is_empty() && text.trim().bytes().all(|byte| byte.is_ascii_digit());
    if is_number(text) && text.parse::<Date>().is_err() {
        return Err(format!("a number needs a unit, as in {text}h or {text}d"));
    }
    if let Some(number) = text.strip_suffix('M').filter(|number| is_number(number)) {
        return Err(format!("that could be minutes or months; write {number}min or {number}mo"));
    }
    if text.split(['/', '.', '-']).filter(|part| is_number(part)).count() > 1 && text.parse::<DateTime>().is_err() {
        text.parse::<Timestamp>().map_err(|_| "write a date as YEAR-MONTH-DAY, such as 2027-01-31")?;
    }
    let moment = match text.to_lowercase().as_str() {
        "today" => now.start_of_day().map(|start| start.timestamp()),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()).map(|start| start.timestamp()),
        lower => (text.parse::<Timestamp>())
            .or_else(|_| Ok(text.parse::<DateTime>()?.to_zoned_datetime(now.time_zone().clone())?.timestamp()))
            .or_else(|_: jiff::Error| Ok(now.checked_sub(lower.parse::<Span>()?.abs())?.timestamp())),
    };
    match moment {
        Ok(moment) if moment <= now.timestamp() => Ok(moment),
        Ok(_) => Err("that is in the future".to_owned()),
        Err(_) => Err("write a duration (90m, 7d, 1mo), a date (2027-01-31), `today` or `yesterday`".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{self, TimeZone};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let now =
            jiff::civil::date(2027, 3, 10).at(1, 30, 0, 0).to_zoned_datetime(TimeZone::fixed(tz::offset(2))).unwrap();
        parse_at(text, &now).map(|moment| moment.to_string())
    }

    #[test]
    fn days_and_times_without_an_offset_are_local() {
        for (text, moment) in [
            ("Today", "2027-03-09T22:00:00Z"),
            ("yesterday", "2027-03-08T22:00:00Z"),
            ("90m", "2027-03-09T22:00:00Z"),
            ("1.5h", "2027-03-09T22:00:00Z"),
            ("7D", "2027-03-02T23:30:00Z"),
            ("1 week ago", "2027-03-02T23:30:00Z"),
            ("1mo", "2027-02-09T23:30:00Z"),
            ("2027-03-01", "2027-02-28T22:00:00Z"),
            ("20270301", "2027-02-28T22:00:00Z"),
            ("2027-03-01 09:00", "2027-03-01T07:00:00Z"),
            ("2027-03-01T09:00:00.5-05:00", "2027-03-01T14:00:00.5Z"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(moment), "{text}");
        }
    }

    #[test]
    fn an_unclear_spelling_gets_advice() {
        for (text, advice) in [
            ("7", "7h or 7d"),
            ("3M", "3min or 3mo"),
            ("01/02/2027", "YEAR-MONTH-DAY"),
            ("2027-02-30", "YEAR-MONTH-DAY"),
            ("2028-01-01", "future"),
            ("99999y", "a duration"),
            ("", "a duration"),
        ] {
            assert!(read(text).is_err_and(|error| error.contains(advice)), "{text}: {:?}", read(text));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_text_is_a_moment_in_the_future(text in r"([0-9]{1,20}|2027-03-1[01]|[-+./: ]|T|Z|d|h|M|mo|y|ago|\PC){0,5}") {
            prop_assert!(read(&text).ok().is_none_or(|moment| moment[..] <= *"2027-03-09T23:30:00Z"));
        }
    }
}
