/// The part of a thread that a model's own session lacks.
#[derive(Clone, Debug, Default)]
pub struct Handoff {
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug)]
pub struct Passage {
    pub role: Role,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
}

impl Handoff {
    /// One text, for an agent that takes history only as part of a prompt.
    pub fn to_text(&self) -> String {
        self.passages.iter().map(|passage| passage.text.as_str()).collect::<Vec<_>>().join("\n")
    }
}
