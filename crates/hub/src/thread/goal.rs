//! A goal for an agent that has none of its own: turn follows turn until the model reports it met, or a limit stops it.

use serde::Deserialize;
use serde_json::json;
use tieline_protocol::{Error, Fields, Goal, GoalStatus, Mode, TurnError, TurnStatus, methods::nullable};

use super::{LiveThread, conversation::Outcome, field, link::Call, requests::Answer};
use crate::{Result, client::Request};

/// The tool by which the model ends a goal.
pub const GOAL_TOOL: &str = "update_goal";
const MAX_OBJECTIVE_CHARS: usize = 4000;
/// A model that only talks will not meet the goal by being asked again.
const MAX_IDLE_TURNS: u8 = 3;

#[derive(Default)]
pub struct Pursuit {
    /// The next idle moment starts a turn. Merely reading the thread never does.
    pub is_due: bool,
    /// Turns in a row that used no tool.
    idle_turns: u8,
}

impl LiveThread {
    pub(super) fn serve_goal(&mut self, request: &Request) -> Result<Answer> {
        let has_goal = self.conversation.record.state.goal.is_some();
        if !has_goal && self.agent()?.capabilities().native {
            return Ok(self.forward(request, Call::default()));
        }
        match &*request.method {
            "thread/goal/get" => {}
            "thread/goal/set" => self.set_goal(request)?,
            "thread/goal/clear" => {
                if self.conversation.record.state.goal.take().is_some() {
                    self.conversation.save();
                    self.conversation.notify("thread/goal/cleared", Fields::default());
                }
                return Ok(Answer::of(&field("cleared", has_goal)));
            }
            method => return Err(Error::unsupported(method)),
        }
        Ok(Answer::of(&field("goal", &self.conversation.record.state.goal)))
    }

    fn set_goal(&mut self, request: &Request) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Params {
            objective: Option<String>,
            status: Option<GoalStatus>,
            #[serde(deserialize_with = "nullable")]
            token_budget: Option<Option<std::num::NonZeroU64>>,
        }
        let Params { objective, status, token_budget } = request.parse()?;
        self.check_takes_input()?;
        if self.agent()?.capabilities().stateless {
            return Err(Error::invalid("a goal needs a model with tools; set `tools = true` for this endpoint"));
        }
        let earlier = self.conversation.record.state.goal.clone();
        let fresh = Goal { thread_id: self.id(), created_at: self.conversation.now / 1000, ..Goal::default() };
        let mut goal =
            earlier.filter(|goal| objective.is_none() || goal.status != GoalStatus::Complete).unwrap_or(fresh);
        goal.objective = objective.map_or(goal.objective, |objective| objective.trim().to_owned());
        if !(1..=MAX_OBJECTIVE_CHARS).contains(&goal.objective.chars().count()) {
            return Err(Error::invalid(format_args!("objective: give 1 to {MAX_OBJECTIVE_CHARS} characters")));
        }
        goal.status = status.unwrap_or(goal.status);
        goal.token_budget = token_budget.map_or(goal.token_budget, |budget| budget.map(u64::from));
        if goal.status == GoalStatus::Active {
            self.starter.get_or_insert_with(|| request.client.clone());
            self.require_tools();
        }
        self.pursuit = Pursuit { is_due: true, idle_turns: 0 };
        self.save_goal(goal);
        Ok(())
    }

    fn save_goal(&mut self, mut goal: Goal) {
        if goal.status == GoalStatus::Active && goal.token_budget.is_some_and(|budget| goal.tokens_used >= budget) {
            goal.status = GoalStatus::BudgetLimited;
        }
        goal.updated_at = self.conversation.now / 1000;
        let turn = self.conversation.active.as_ref().map(|active| active.turn.id.clone());
        self.conversation.notify("thread/goal/updated", field("goal", &goal).with("turnId", turn));
        self.conversation.record.state.goal = Some(goal);
        self.conversation.save();
    }

    pub(super) fn count_towards_goal(&mut self, Outcome { turn, used_tools, .. }: &Outcome) {
        // The model ends a goal during a turn, which still counts.
        let counts = |goal: &Goal| goal.status == GoalStatus::Active || Some(goal.updated_at) >= turn.started_at;
        let Some(mut goal) = self.conversation.record.state.goal.clone().filter(counts) else { return };
        let tokens = turn.tieline.tokens;
        goal.tokens_used += tokens.input_tokens.saturating_sub(tokens.cached_input_tokens) + tokens.output_tokens;
        goal.time_used_seconds += (turn.duration_ms.unwrap_or(0) + 500) / 1000;
        // Subagents that are still at work report back in a turn of their own.
        self.pursuit = Pursuit {
            is_due: !turn.tieline.quiet,
            idle_turns: if *used_tools { 0 } else { self.pursuit.idle_turns.saturating_add(1) },
        };
        if goal.status == GoalStatus::Active {
            goal.status = match turn.status {
                TurnStatus::Completed if self.pursuit.idle_turns < MAX_IDLE_TURNS => GoalStatus::Active,
                TurnStatus::Interrupted => GoalStatus::Paused,
                _ if turn.error.as_ref().is_some_and(TurnError::is_usage_limit) => GoalStatus::UsageLimited,
                _ => GoalStatus::Blocked,
            };
        }
        self.save_goal(goal);
    }

    /// For an idle thread: starts the next turn towards an active goal.
    pub(super) fn pursue_goal(&mut self) {
        let may_act = self.conversation.settings().collaboration_mode.mode != Mode::Plan;
        if !may_act || !self.is_idle() || !std::mem::take(&mut self.pursuit.is_due) {
            return;
        }
        let Some(goal) = self.conversation.record.state.goal.clone().filter(|goal| goal.status == GoalStatus::Active)
        else {
            return;
        };
        let context = json!({"goal": {"kind": "application", "value": prompt(&goal)}});
        if let Err(error) =
            self.start_turn(field("threadId", self.id()).with("input", [(); 0]).with("additionalContext", context))
        {
            self.conversation.notice(format!("The goal cannot go on: {error}"));
            self.save_goal(Goal { status: GoalStatus::Blocked, ..goal });
        }
    }
}

fn prompt(Goal { objective, token_budget, tokens_used, .. }: &Goal) -> String {
    let budget = token_budget.map(|budget| format!(" It may use {budget} tokens, and has used {tokens_used}."));
    format!(
        "The user has set a goal for this conversation.{}\n\n{objective}\n\nTake the next steps towards it. Once you have \
         checked that all of it is met, call the tool `{GOAL_TOOL}` with the status `complete`. If only the user can \
         unblock it, call it with `blocked`, and say what you need. Otherwise you will be asked to go on.",
        budget.unwrap_or_default()
    )
}
