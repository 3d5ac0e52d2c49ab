//! The records of a new session.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{NewSession, vendor::Said};

/// Claude Code cuts a longer name here, and adds a hash.
const MAX_NAME_UNITS: usize = 200;

/// The folder that Claude Code keeps a project's sessions in. It counts as JavaScript does, in UTF-16.
fn project_folder(cwd: &Path) -> String {
    let units: Vec<u16> = cwd.to_string_lossy().encode_utf16().collect();
    let plain = |&unit: &u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = units.iter().take(MAX_NAME_UNITS).map(plain).collect();
    if units.len() <= MAX_NAME_UNITS {
        return name;
    }
    let hash = units.iter().fold(0_i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into())).unsigned_abs();
    let rests = std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|&rest| rest > 0));
    let digits: Vec<char> = rests.filter_map(|rest| char::from_digit(rest % 36, 36)).collect();
    format!("{name}-{}", String::from_iter(digits.iter().rev()))
}

/// The file's place in Claude Code's home, its records, and the last anchor.
pub(crate) fn compose(new: &NewSession, messages: &[Said]) -> (PathBuf, Vec<Value>, String) {
    let (mut records, mut parent, session) = (Vec::new(), None, &new.session);
    for said in messages {
        let uuid = uuid::Uuid::now_v7().to_string();
        let (kind, message) = match said {
            Said::User(text) | Said::Aside(text) => ("user", json!({"role": "user", "content": text})),
            Said::Assistant(text) => {
                let (content, usage) =
                    (json!([{"type": "text", "text": text}]), json!({"input_tokens": 0, "output_tokens": 0}));
                let message = json!({
                    "id": format!("msg_{uuid}"), "type": "message", "role": "assistant", "content": content,
                    "stop_reason": "end_turn", "usage": usage,
                });
                ("assistant", message)
            }
        };
        records.push(json!({
            "parentUuid": parent, "uuid": uuid, "type": kind, "message": message, "isMeta": matches!(said, Said::Aside(_)),
            "isSidechain": false, "userType": "external", "cwd": new.cwd, "sessionId": session,
            "timestamp": format!("{:.3}", new.now),
        }));
        parent = Some(uuid);
    }
    records.extend(
        new.name.as_ref().map(|name| json!({"type": "custom-title", "customTitle": name, "sessionId": session})),
    );
    let place = Path::new("projects").join(project_folder(&new.cwd)).join(format!("{session}.jsonl"));
    (place, records, parent.unwrap_or_default())
}
