//! Making a history shorter by leaving things out.

use serde_json::json;
use tieline_protocol::{Item, ItemBody, ToolResult, UserInput, head_and_tail, methods::CompactStyle, to_json};

use crate::codex::tool_call;

/// What is kept of a tool's input, and of its output.
const BRIEF_BYTES: usize = 400;

/// What a new thread in `style` keeps of an item. No style keeps thinking, or encoded data such as images.
pub fn condense(item: &Item, style: CompactStyle) -> Option<Item> {
    let brief = |text: &str| head_and_tail(text, BRIEF_BYTES).into_owned();
    let mut body = item.body();
    match &mut body {
        ItemBody::AgentMessage { .. } | ItemBody::Plan { .. } | ItemBody::ContextCompaction => {
            return Some(item.clone());
        }
        ItemBody::UserMessage { content, .. } => *content = vec![UserInput::text(UserInput::describe(content))],
        ItemBody::Reasoning { .. } => return None,
        _ if style == CompactStyle::Messages => return None,
        ItemBody::CommandExecution { command, command_actions, aggregated_output, .. } => {
            (*command, *aggregated_output) = (brief(command), aggregated_output.as_deref().map(brief));
            command_actions.clear();
        }
        ItemBody::FileChange { changes, .. } => changes.iter_mut().for_each(|change| change.diff.clear()),
        ItemBody::McpToolCall { arguments, result, .. } => {
            if to_json(arguments).get().len() > BRIEF_BYTES {
                *arguments = brief(to_json(arguments).get()).into();
            }
            let texts =
                result.iter().flat_map(|result| &result.content).filter_map(|block| block.get("text")?.as_str());
            let content = vec![json!({"type": "text", "text": brief(&String::from_iter(texts))})];
            result
                .iter_mut()
                .for_each(|result| *result = ToolResult { content: content.clone(), structured_content: None });
        }
        ItemBody::WebSearch { .. } | ItemBody::ImageView { .. } => {}
        ItemBody::Unknown => {
            body = tool_call("transcript", "step", json!({}), Some(crate::retell(item, crate::Detail::Brief)?.text))
        }
    }
    Some(Item::new(item.id.clone(), &body))
}
