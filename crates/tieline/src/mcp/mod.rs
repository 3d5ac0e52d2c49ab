//! An MCP server that carries the hub's tools. The hub defines them, and this adapts its waits to MCP.

mod approval;
mod relay;
mod waiting;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock,
        Implementation, ListToolsResult, PaginatedRequestParams, RequestId, ServerCapabilities, ServerConfig,
    },
    service::{NotificationContext, RequestContext, ServerInitializeError},
};
use tieline_client::{Error, Hub};
use tieline_config::Environment;
use tieline_protocol::{
    ThreadId, VERSION,
    methods::{
        JobCancelParams, ToolCallParams, ToolCallResponse, ToolCaller, ToolListParams, ToolWaitParams, Transport,
    },
};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use crate::cli::duration;

const NAME: &str = "tieline-mcp";
const CANCELLED: &str = "The call was cancelled.";
/// Codex and the official SDKs give a tool a minute.
const USUAL_WAIT: Duration = Duration::from_secs(50);
/// Claude Code waits for hours, and so does a Codex that tieline runs.
const LONG_WAIT: Duration = Duration::from_mins(30);

/// Offer tieline's tools to a model, as an MCP server on stdio
///
/// With them, Claude Code can give work to Codex, and Codex to Claude Code.
#[derive(clap::Args)]
pub struct Args {
    /// How long a call waits for a job before it returns it still running. Keep it under the client's tool timeout
    /// [default: 30m for Claude Code, otherwise 50s]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    wait: Option<Duration>,
    /// The thread whose model calls the tools, or with no id, the one that each call names. tieline sets this for the
    /// agents that it runs
    #[arg(long, value_name = "ID")]
    thread: Option<Option<String>>,
}

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let environment = Environment::current();
    let tools = Tools {
        hub: Hub::new(&environment, overrides, Transport::Stdio)?,
        thread: args.thread.map(|thread| thread.map(ThreadId::from)),
        wait: args.wait,
        client_timeout: environment.get("MCP_TOOL_TIMEOUT").and_then(|ms| ms.parse().ok()).map(Duration::from_millis),
        calls: Mutex::default(),
        forms: Default::default(),
        expecting: Mutex::default(),
    };
    match tools.serve(rmcp::transport::stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        service => drop(service?.waiting().await?),
    }
    Ok(())
}

struct Tools {
    /// Each call has its own connection, so a long session neither keeps a hub alive nor minds losing one.
    hub: Hub,
    thread: Option<Option<ThreadId>>,
    wait: Option<Duration>,
    /// Claude Code's limit on a call, where the user has set one.
    client_timeout: Option<Duration>,
    /// The SDK's own token also fires when the client goes, which is no reason to cancel a job.
    calls: Mutex<HashMap<RequestId, CancellationToken>>,
    forms: Arc<approval::Requests>,
    /// For each session that has started a job, the task that keeps a hub running for it.
    expecting: Mutex<HashMap<Option<String>, AbortHandle>>,
}

impl Tools {
    fn calls(&self) -> MutexGuard<'_, HashMap<RequestId, CancellationToken>> {
        self.calls.lock().expect("nothing panics while holding it")
    }

    fn patience(&self, caller: &ToolCaller) -> Duration {
        let usual = if caller.thread.is_some() || caller.client == "claude-code" { LONG_WAIT } else { USUAL_WAIT };
        self.wait.unwrap_or(self.client_timeout.map_or(usual, |timeout| usual.min(timeout.mul_f32(0.8))))
    }

    fn caller(&self, context: &RequestContext<RoleServer>) -> ToolCaller {
        let session = context.meta.get("threadId").and_then(|id| id.as_str()).map(str::to_owned);
        // With no id, no thread is found and the call is refused.
        let named = || session.as_deref().unwrap_or_default().into();
        let thread = self.thread.as_ref().map(|thread| thread.clone().unwrap_or_else(named));
        ToolCaller { thread, session, client: context.client_info().map(|client| client.name).unwrap_or_default() }
    }

    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        cancelled: &CancellationToken,
    ) -> Result<CallToolResponse, Error> {
        let caller = self.caller(context);
        let until_ms = duration::from_now(self.patience(&caller));
        let (mut wait, asks) = match approval::take_up(&self.hub, &request).await {
            Some(earlier) => earlier,
            None => {
                let (name, arguments) = (request.name.into_owned(), request.arguments.unwrap_or_default());
                let call = ToolCallParams { caller: caller.clone(), name, arguments };
                if relay::WAITING_TOOLS.contains(&&*call.name) {
                    let answer = cancelled.run_until_cancelled(self.relay(call)).await;
                    return answer.unwrap_or_else(|| Ok(ToolCallResponse::text(CANCELLED))).map(complete);
                }
                let mut answer = self.hub.call(NAME, &call).await?;
                self.expect_results(call);
                let Some(wait) = answer.wait.take() else { return Ok(complete(answer)) };
                (wait, true)
            }
        };
        wait.until_ms = Some(wait.until_ms.map_or(until_ms, |asked| asked.min(until_ms)));
        let owned = if wait.owns_jobs { wait.jobs.clone() } else { Vec::new() };
        let answer = self.finish_wait(ToolWaitParams { caller, wait, asks }, context);
        if let Some(answer) = cancelled.run_until_cancelled(answer).await {
            return answer;
        }
        for job in owned {
            self.hub.call(NAME, &JobCancelParams { job }).await?;
        }
        Ok(complete(ToolCallResponse::text(CANCELLED)))
    }
}

fn complete(answer: ToolCallResponse) -> CallToolResponse {
    let mut result = CallToolResult::success(vec![ContentBlock::text(answer.text)]);
    (result.structured_content, result.is_error) = (answer.structured, Some(answer.is_error));
    result.into()
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tieline", VERSION))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed =
            self.hub.call(NAME, &ToolListParams { caller: self.thread.clone().map(Option::unwrap_or_default) }).await;
        let tools = listed.and_then(|listed| Ok(serde_json::from_value(listed.tools.into())?));
        tools.map(ListToolsResult::with_all_items).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let cancelled = CancellationToken::new();
        self.calls().insert(context.id.clone(), cancelled.clone());
        let answer = self.answer(request, &context, &cancelled).await;
        self.calls().remove(&context.id);
        // A model reads a tool's error and can act on it. A protocol error may never reach it.
        Ok(answer
            .unwrap_or_else(|error| complete(ToolCallResponse { is_error: true, ..ToolCallResponse::text(error) })))
    }

    async fn on_cancelled(&self, cancelled: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        if let Some(call) = cancelled.request_id.and_then(|id| self.calls().remove(&id)) {
            call.cancel();
        }
    }
}
