//! Claude Code's failures, each as a cause and a remedy.

use serde_json::Value;
use tieline_protocol::{ErrorKind, TurnError, one_line};

use super::wire::{Outcome, Retry};
use crate::Event;

const MAX_CAUSE_CHARS: usize = 1000;

/// What was heard during a turn about the error that ends it.
#[derive(Default)]
pub struct Clues {
    /// The kind and the text of the last API error.
    pub api_error: Option<(String, String)>,
    /// When a spent allowance is renewed, in Unix seconds.
    pub resets_at: Option<i64>,
}

pub fn of_turn(outcome: &Outcome, clues: &Clues) -> TurnError {
    let (category, text) = clues.api_error.as_ref().map_or(("", ""), |(category, text)| (category, text));
    let errors = outcome.errors.join("; ");
    let cause = [text, &errors, &outcome.result].into_iter().find(|cause| !cause.is_empty());
    let cause = one_line(cause.unwrap_or("Claude Code ended the turn with an error"), MAX_CAUSE_CHARS);
    let is_full = ["prompt_too_long", "blocking_limit", "rapid_refill_breaker"].contains(&&*outcome.terminal_reason);
    let again = "send the message again";
    let (kind, remedy) = match (category, outcome.api_error_status) {
        _ if is_full => (ErrorKind::ContextWindowExceeded, "compact the thread, rewind it, or start another"),
        ("billing_error" | "account_on_hold", _) => {
            (ErrorKind::Other, "check the account's billing, or pick another model")
        }
        (_, Some(403)) => (
            ErrorKind::Other,
            "check that the account or key may use this model, or sign in again with `claude auth login`",
        ),
        ("authentication_failed" | "oauth_org_not_allowed", _) | (_, Some(401)) => {
            (ErrorKind::Other, "sign in with `claude auth login`, or set a valid ANTHROPIC_API_KEY")
        }
        ("cloud_credential_error", _) => (ErrorKind::Other, "renew the cloud provider's credentials"),
        ("overloaded", _) | (_, Some(529)) => (ErrorKind::ServerOverloaded, "try again shortly, or pick another model"),
        ("rate_limit", _) | (_, Some(429)) => {
            (ErrorKind::RateLimitExceeded, "wait for the limit to reset, or pick another model")
        }
        ("model_not_found", _) | (_, Some(404)) => (ErrorKind::ModelNotFound, "pick another model"),
        ("invalid_request", _) | (_, Some(400..500)) => {
            (ErrorKind::BadRequest, "change the message, or rewind the thread")
        }
        (_, Some(500..)) => (ErrorKind::InternalServerError, again),
        ("server_error" | "unknown", None) => (
            ErrorKind::HttpConnectionFailed { http_status_code: None },
            "check the connection, and send the message again",
        ),
        _ => (ErrorKind::Other, again),
    };
    let reset = clues.resets_at.filter(|_| kind == ErrorKind::RateLimitExceeded);
    let reset = reset.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    let reset = reset.map(|time| format!(" (resets at {})", time.strftime("%F %R UTC"))).unwrap_or_default();
    // `/login` is a command of Claude Code's own terminal, and means something else in a Codex client.
    let cause = cause.replace(" · Please run /login", "");
    TurnError::new(kind, format_args!("{}{reset}; {remedy}", cause.trim_end_matches('.')))
}

/// Adds the computer's sleep to an error that it can have caused.
pub fn blame_sleep(error: &mut TurnError, slept_ms: i64) {
    let minutes = slept_ms / 60_000;
    if minutes > 0 {
        error.message += &format!(
            ". The computer slept for about {minutes} min during this turn; a message picks up where Claude left off"
        );
        if cfg!(target_os = "macos") {
            error.message += " (closing the lid sleeps even while Claude works)";
        }
    }
}

pub fn count_subagents(error: &mut TurnError, failures: &[String]) {
    match failures {
        [] => {}
        [reason] => error.message += &format!(". A subagent failed too: {reason}"),
        [reason, ..] => error.message += &format!(". {} subagents failed too; the first: {reason}", failures.len()),
    }
}

/// The reason without the markup that Claude Code adds for the model.
pub fn of_subagent(reported: &str) -> String {
    let text = reported.split("<usage>").next().unwrap_or_default();
    let reason = one_line(&text.replace("<tool_use_error>", "").replace("</tool_use_error>", ""), MAX_CAUSE_CHARS);
    if reason.is_empty() { "The subagent failed.".to_owned() } else { reason }
}

/// Claude Code's own words are left out, because they can hold a proxy's URL with its password.
pub fn of_startup(reason: &str) -> TurnError {
    let message = match reason {
        "remote_settings_required_unavailable" | "org_config_required_unavailable" | "org_verify_failed" => {
            let message = "Claude Code could not load your organization's settings; check the connection and try again";
            let kind = ErrorKind::HttpConnectionFailed { http_status_code: None };
            return with_reason(TurnError::new(kind, message), reason);
        }
        "org_pin_api_key_conflict" | "org_pin_mismatch" | "provider_not_allowed" | "gateway_access_denied" => {
            "your organization does not allow this account, key or provider; sign in to its account with `claude auth login`"
        }
        "gateway_signin_required" | "org_signin_ended" | "org_config_refused" => {
            "its sign-in was refused; sign in again with `claude auth login`"
        }
        "managed_settings_invalid" => "its managed settings are invalid; ask your administrator to correct them",
        "config_file_invalid" => "one of its settings files is invalid; run `claude` in a terminal to see which",
        "proxy_invalid" => "the proxy setting is not a valid URL; correct HTTPS_PROXY and HTTP_PROXY",
        "temp_dir_unusable" => "it cannot use its temporary folder; free some space, or correct TMPDIR",
        "cwd_unavailable" => "the thread's folder cannot be opened; restore it, or give the thread another",
        "shell_tool_missing" => "it found no shell; install bash",
        "sandbox_required_unavailable" => "its settings require the sandbox; install bubblewrap and socat",
        "cli_version_too_old" => "it is too old for your account; run `claude update`",
        "session_held_by_background" => "another Claude Code process holds this session; end it, or fork the thread",
        _ => "run `claude` in the thread's folder to see why",
    };
    with_reason(TurnError::other(format_args!("Claude Code did not start: {message}")), reason)
}

fn with_reason(error: TurnError, reason: &str) -> TurnError {
    TurnError { additional_details: Some(format!("Claude Code startup failure: {reason}")), ..error }
}

/// Clients know a retry by this exact message, and show it as one row that counts up.
pub fn retry_row(retry: &Retry, turn: &tieline_protocol::TurnId) -> Event {
    let kind = ErrorKind::ResponseStreamDisconnected { http_status_code: retry.error_status };
    let mut error = TurnError::new(kind, format_args!("Reconnecting... {}/{}", retry.attempt, retry.max_retries));
    let cause = retry.error_status.map_or("No answer".to_owned(), |status| format!("HTTP {status}"));
    error.additional_details = Some(format!("{cause}; trying again in {:.1} s", retry.retry_delay_ms / 1000.0));
    let params: Value = serde_json::json!({"error": error, "willRetry": true});
    Event::notify("error", Some(turn), &params)
}
