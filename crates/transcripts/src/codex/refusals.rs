//! The commands and patches that Codex's sandbox or policy stopped. Codex tells its model, and shows no item for them.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::Path,
};

use tieline_protocol::Item;

use super::{Record, calls::Call, conversation::Payload};

/// An item for each call in a rollout, past `offset`, that failed or was refused. `offset` moves to the end.
pub fn codex_failed_calls(rollout: &Path, offset: &mut u64, cwd: &Path) -> io::Result<Vec<Item>> {
    let mut file = BufReader::new(File::open(rollout)?);
    file.seek(SeekFrom::Start(*offset))?;
    let (mut calls, mut items, mut line) = (Vec::new(), Vec::new(), Vec::new());
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        *offset += line.len() as u64;
        let payload = Record::parse(&line).filter(|(record, _)| record.r#type == "response_item");
        match payload.and_then(|(_, payload)| serde_json::from_slice::<Payload>(payload).ok()) {
            Some(call) if call.r#type.ends_with("_call") => calls.push(Call::new(call)),
            Some(end) if end.r#type.ends_with("_call_output") => {
                let call = calls.extract_if(.., |call| Some(&call.id) == end.call_id.as_ref()).next();
                items.extend(call.zip(end.output.as_str()).and_then(|(call, output)| call.into_failure(cwd, output)));
            }
            _ => {}
        }
        line.clear();
    }
    Ok(items)
}
