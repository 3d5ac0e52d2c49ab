//! Claude's to-do list, as a turn's plan.

use serde::Deserialize;
use serde_json::{Value, json};
use tieline_transcripts::claude_tools::{ToolCall, read};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Todos {
    todos: Vec<Todo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Todo {
    #[serde(alias = "taskId")]
    id: String,
    #[serde(alias = "content")]
    subject: Option<String>,
    status: Option<String>,
}

#[derive(Default, Deserialize)]
struct Created {
    task: Todo,
}

impl Todos {
    /// The whole plan, if this call has changed it.
    pub fn update(&mut self, call: &ToolCall, result: &Value) -> Option<Vec<Value>> {
        match &*call.name {
            "TodoWrite" => *self = read(&call.input),
            "TaskCreate" => self.todos.push(read::<Created>(result).task),
            "TaskUpdate" => {
                let change: Todo = read(&call.input);
                let todo = self.todos.iter_mut().find(|todo| todo.id == change.id)?;
                (todo.subject, todo.status) =
                    (change.subject.or(todo.subject.take()), change.status.or(todo.status.take()));
                self.todos.retain(|todo| todo.status.as_deref() != Some("deleted"));
            }
            _ => return None,
        }
        let steps = self.todos.iter().map(|todo| {
            let status = match todo.status.as_deref() {
                Some("in_progress") => "inProgress",
                Some("completed") => "completed",
                _ => "pending",
            };
            json!({"step": todo.subject.as_deref().unwrap_or_default(), "status": status})
        });
        Some(steps.collect())
    }
}
