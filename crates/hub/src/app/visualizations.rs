//! A page of HTML that the model writes, and that the App or the web UI draws in its reply.

use serde_json::Value;
use tieline_agents::Context;
use tieline_protocol::Thread;

use super::plugins::folder_of;

/// How a line starts that [`marked`] changes.
pub const UNMARKED: &str = "visualize{";
const WEB_UI: &str = "tieline-web";

/// What the model must know to draw one, if the thread's client shows them (`vis-file`).
pub fn instructions(context: &Context, thread: &Thread) -> Option<String> {
    let skill = match super::has_started(thread) {
        true => folder_of(context, "visualize").map(|plugin| plugin.join("skills/visualize/SKILL.md")),
        false if thread.originator.as_deref() == Some(WEB_UI) => None,
        false => return None,
    };
    // The App finds the folder by the time in the thread's id, a UUIDv7.
    let made = i64::from_str_radix(thread.id.as_str().replace('-', "").get(..12)?, 16).ok()?;
    let day = jiff::Timestamp::from_millisecond(made).ok()?.strftime("%Y/%m/%d").to_string();
    let folder = context.environment.codex_home().join("visualizations").join(day).join(thread.id.as_str());
    let how = match skill {
        Some(skill) => format!("First read {}, and follow it.", skill.display()),
        None => "It has no network, so keep its scripts and styles inline.".to_owned(),
    };
    Some(format!(
        "The user's client can draw a fragment of HTML inside your reply, for a chart, a diagram or a small interactive \
         explainer. {how} Save it in {}, under a name such as sales-by-region.html (lower case, digits and hyphens; at \
         most 5 MB). Then give this a line of its own in your final reply, outside any code fence, adding mode=\"wide\" \
         for a wide one:\n::codex-inline-vis{{path=\"/whole/path/to/sales-by-region.html\"}}",
        folder.display()
    ))
}

/// The text with the marks that the App's skill puts around its other form of that line, and that Claude leaves out
/// (`vis-marks`).
pub fn marked(text: &str) -> String {
    let mut fence: Option<&str> = None;
    let lines = text.split_inclusive('\n').map(|line| {
        let bare = line.trim();
        let run = bare.chars().next().filter(|first| "`~".contains(*first));
        let run = run.map_or("", |first| &bare[..bare.len() - bare.trim_start_matches(first).len()]);
        let is_reference = |rest: &&str| serde_json::from_str::<Value>(rest).is_ok_and(|json| json["path"].is_string());
        match (fence, bare.strip_prefix("visualize").filter(is_reference)) {
            (Some(open), _) if run == bare && run.starts_with(open) => fence = None,
            (None, _) if run.len() >= 3 => fence = Some(run),
            (None, Some(rest)) => return line.replacen(bare, &format!("\u{e200}visualize\u{e202}{rest}\u{e201}"), 1),
            _ => {}
        }
        line.to_owned()
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn only_a_line_outside_a_fence_is_marked() {
        let line = r#"visualize{"path":"/a.html"}"#;
        let fenced = format!("````\n```\n{line}\n````\nsee {line}\n");
        assert_eq!(
            marked(&format!("{fenced}{line}\r\n")),
            format!("{fenced}\u{e200}visualize\u{e202}{}\u{e201}\r\n", &line[9..])
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn marking_only_adds_marks_and_only_once(text in r#"(visualize\{"path":"é"\}|```|~~~|`|\n|\r\n| |é){0,12}"#) {
            let once = marked(&text);
            prop_assert_eq!(once.replace(['\u{e200}', '\u{e201}', '\u{e202}'], ""), text);
            prop_assert_eq!(marked(&once), once);
        }
    }
}
