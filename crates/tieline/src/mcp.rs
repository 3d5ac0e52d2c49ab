use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::{RequestContext, ServerInitializeError},
};
use tieline_client::{Error, Hub};
use tieline_config::Environment;
use tieline_protocol::{
    ThreadId, VERSION,
    methods::{Method, ToolCallParams, ToolListParams, Transport},
};

/// Offer tieline's tools to a model, as an MCP server on stdio
#[derive(clap::Args)]
pub struct Args {
    /// The thread whose model calls the tools. tieline sets this for the agents that it runs
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
}

pub async fn run(args: Args, overrides: Vec<String>) -> anyhow::Result<()> {
    let hub = Hub::new(&Environment::current(), overrides, Transport::Stdio)?;
    match (Tools { hub, caller: args.thread.map(ThreadId::from) }).serve(rmcp::transport::stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        service => drop(service?.waiting().await?),
    }
    Ok(())
}

struct Tools {
    hub: Hub,
    caller: Option<ThreadId>,
}

impl Tools {
    /// Each call has its own connection. So a long session neither keeps a hub alive nor minds losing one, and
    /// cancelling a call hangs up on it.
    async fn ask<M: Method>(&self, params: &M, context: &RequestContext<RoleServer>) -> Result<M::Response, Error> {
        let call = async {
            let (client, _) = self.hub.connect("tieline-mcp").await?;
            client.call(params).await
        };
        context.ct.run_until_cancelled(call).await.unwrap_or(Err(Error::Lost))
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tieline", VERSION))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = self.ask(&ToolListParams { caller: self.caller.clone() }, &context).await;
        let tools = listed.and_then(|listed| Ok(serde_json::from_value(listed.tools.into())?));
        tools.map(ListToolsResult::with_all_items).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (name, arguments) = (request.name.into_owned(), request.arguments.unwrap_or_default());
        let result = match self.ask(&ToolCallParams { caller: self.caller.clone(), name, arguments }, &context).await {
            Ok(answer) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(answer.text)]);
                result.structured_content = answer.structured;
                result
            }
            // A model reads a tool's error and can act on it. A protocol error may never reach it.
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        };
        Ok(result.into())
    }
}
