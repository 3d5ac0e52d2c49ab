//! Requests to the thread's clients, such as approvals. The first answer settles one for all of them.

use tieline_agents::AskId;
use tieline_protocol::{ActiveFlag, Fields, ThreadStatus, TurnId};

use super::{Audience, Conversation, Output, field};
use crate::client::ClientId;

pub(super) struct Ask {
    of_agent: AskId,
    method: String,
    params: Fields,
    /// The clients that cannot answer it.
    refused_by: Vec<ClientId>,
}

impl Ask {
    /// What a person is being waited on for. A tool call is answered by the client itself.
    fn flag(&self) -> Option<ActiveFlag> {
        match &*self.method {
            "item/tool/call" => None,
            "item/tool/requestUserInput" => Some(ActiveFlag::WaitingOnUserInput),
            _ => Some(ActiveFlag::WaitingOnApproval),
        }
    }

    fn output(&self, id: i64, audience: Audience) -> Output {
        Output::Ask { audience, id, method: self.method.clone(), params: self.params.clone() }
    }
}

impl Conversation {
    pub fn ask(&mut self, of_agent: AskId, method: String, turn: Option<&TurnId>, mut params: Fields) {
        params.set("threadId", self.id());
        if let Some(turn) = turn {
            params.set("turnId", self.resolve(turn));
        }
        self.last_ask += 1;
        let ask = Ask { of_agent, method, params, refused_by: Vec::new() };
        // A tool would run once for each client that got the call.
        let output =
            ask.output(self.last_ask, if ask.flag().is_some() { Audience::Followers } else { Audience::ToolHost });
        self.asks.insert(self.last_ask, ask);
        self.show_waiting();
        self.effects.outputs.push(output);
    }

    pub fn has_asks(&self) -> bool {
        !self.asks.is_empty()
    }

    /// Notes that a client cannot answer. Returns whether another of `followers` was asked too, and still may.
    pub fn refuse_ask(&mut self, id: i64, by: ClientId, mut followers: impl Iterator<Item = ClientId>) -> bool {
        let Some(ask) = self.asks.get_mut(&id).filter(|ask| ask.flag().is_some()) else { return false };
        ask.refused_by.push(by);
        followers.any(|follower| !ask.refused_by.contains(&follower))
    }

    /// The open calls to a client's own tools.
    pub fn tool_calls(&self) -> Vec<i64> {
        self.asks.iter().filter(|(_, ask)| ask.flag().is_none()).map(|(&id, _)| id).collect()
    }

    /// Closes the request that clients know by `id`. Returns the agent's id for it, unless it was closed already.
    pub fn settle_ask(&mut self, id: i64) -> Option<AskId> {
        let ask = self.asks.remove(&id)?;
        if ask.flag().is_some() {
            self.notify("serverRequest/resolved", field("requestId", id));
        }
        self.show_waiting();
        Some(ask.of_agent)
    }

    pub fn withdraw_ask(&mut self, of_agent: AskId) {
        if let Some((&id, _)) = self.asks.iter().find(|(_, ask)| ask.of_agent == of_agent) {
            self.settle_ask(id);
        }
    }

    pub fn withdraw_asks(&mut self) {
        for (id, _) in std::mem::take(&mut self.asks) {
            self.notify("serverRequest/resolved", field("requestId", id));
        }
    }

    pub(super) fn repeat_asks(&mut self, client: ClientId) {
        let for_people = self.asks.iter().filter(|(_, ask)| ask.flag().is_some());
        self.effects.outputs.extend(for_people.map(|(&id, ask)| ask.output(id, Audience::One(client))));
    }

    pub fn show_waiting(&mut self) {
        if self.active.is_some() {
            let mut active_flags: Vec<ActiveFlag> = self.asks.values().filter_map(Ask::flag).collect();
            active_flags.sort();
            active_flags.dedup();
            self.set_status(ThreadStatus::Active { active_flags });
        }
    }
}
