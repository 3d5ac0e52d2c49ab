//! A subscription's limits, from Claude Code's answer to `get_usage`.

use serde::Deserialize;
use tieline_protocol::methods::LimitWindow;

use crate::Limits;

const WEEK_MINS: u64 = 7 * 24 * 60;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlanUsage {
    rate_limits: Windows,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Windows {
    five_hour: Window,
    seven_day: Window,
    seven_day_opus: Window,
    seven_day_sonnet: Window,
    model_scoped: Vec<Window>,
    extra_usage: Window,
}

#[derive(Default, Deserialize)]
struct Window {
    display_name: Option<String>,
    utilization: Option<f64>,
    resets_at: Option<String>,
}

impl Window {
    fn limit(self, name: Option<&str>, window_duration_mins: Option<u64>) -> Option<LimitWindow> {
        Some(LimitWindow {
            name: self.display_name.or(name.map(str::to_owned)),
            used_percent: self.utilization?,
            window_duration_mins,
            resets_at: self.resets_at.and_then(|time| time.parse().ok()).map(jiff::Timestamp::as_second),
        })
    }
}

impl PlanUsage {
    pub fn into_limits(self) -> Limits {
        let (plan, week) = (self.rate_limits, Some(WEEK_MINS));
        let account = [plan.five_hour.limit(None, Some(5 * 60)), plan.seven_day.limit(None, week)];
        let mut models = Vec::from_iter(plan.model_scoped.into_iter().filter_map(|window| window.limit(None, week)));
        // These two have fields of their own, and may be in the list as well.
        for (name, window) in [("Opus", plan.seven_day_opus), ("Sonnet", plan.seven_day_sonnet)] {
            if models.iter().all(|listed| listed.name.as_deref() != Some(name)) {
                models.extend(window.limit(Some(name), week));
            }
        }
        let extra = plan.extra_usage.limit(Some("Extra usage"), None);
        Limits { windows: account.into_iter().flatten().chain(models).chain(extra).collect(), credits: None }
    }
}
