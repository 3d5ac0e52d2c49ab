//! Changes that keep lines of JSON well formed. Nearly every change of bytes would stop at the JSON parser.

use fastrand::Rng;
use serde_json::Value;

const ODD_VALUES: &str = r#"[null, true, false, 0, -1, 1e300, 65535, 9223372036854775807, -9223372036854775808,
    18446744073709551615, "", " ", "é語😀", "a\r\n\u0000", "../..", "file:///%ff", [], [null], {}]"#;

/// `None` leaves the change to libFuzzer.
pub fn mutate(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    let (rng, mut lines) = (&mut Rng::with_seed(seed.into()), Vec::from_iter(input.split(|&byte| byte == b'\n')));
    let (here, there) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    let changed;
    match rng.u8(..10) {
        0 => lines.insert(here, lines[there]),
        1 => lines.swap(here, there),
        2 => drop(lines.drain(here.min(there)..here.max(there))),
        kind @ 3..7 => {
            let mut line: Value = serde_json::from_slice(lines[here]).ok()?;
            let source = if kind < 5 { ODD_VALUES.as_bytes() } else { lines[there] };
            *part_of(&mut line, rng) = part_of(&mut serde_json::from_slice(source).ok()?, rng).take();
            changed = line.to_string();
            lines[here] = changed.as_bytes();
        }
        _ => return None,
    }
    Some(lines.join(&b'\n'))
}

/// Any value inside `whole`, and mostly a leaf.
fn part_of<'a>(whole: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let count = whole.as_array().map_or(0, Vec::len) + whole.as_object().map_or(0, |fields| fields.len());
    if count == 0 || rng.u8(..8) == 0 {
        return whole;
    }
    let part = match whole {
        Value::Object(fields) => fields.values_mut().nth(rng.usize(..count)),
        _ => whole.get_mut(rng.usize(..count)),
    };
    part_of(part.unwrap(), rng)
}
