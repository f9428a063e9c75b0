//! The MCP front end. It answers `initialize` and `tools/list` by itself; only a tool call reaches the service.

mod arguments;
mod brief;
mod page;
mod schema;
mod tasks;
mod tools;
mod zcode;

use reeve_api::Result;
use reeve_model::Code;
use reeve_model::text::head;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientRequest, Implementation, JsonRpcRequest, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::stdio::open_json_rpc;
pub use tasks::Tasks;
use tools::{MAX_WAIT_SECONDS, Tools};
pub use zcode::Bridge;

const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// For clients: a little over the longest wait, so that Reeve's own answer comes first.
pub const TOOL_TIMEOUT_SECONDS: u64 = MAX_WAIT_SECONDS + 60;

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolSet {
    /// Reeve's own tools, for every agent
    Tasks,
    /// The twelve tools of dsh-zcode-bridge
    Zcode,
}

struct Server<T>(T);

pub async fn serve(tools: impl Tools) -> Result<()> {
    let (input, output, writing) = open_json_rpc::<JsonRpcRequest<ClientRequest>>(MAX_MESSAGE_BYTES);
    // The input is bounded already.
    let transport = AsyncRwTransport::new(input, output).with_max_line_length(usize::MAX);
    let serving = async {
        match Server(tools).serve(transport).await {
            Ok(running) => {
                running.waiting().await.map(drop).map_err(|error| Code::Internal.with_message(error.to_string()))
            }
            // Some clients start a server only to see that it starts.
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Code::BadRequest.with_message(format!("the MCP handshake failed: {error}"))),
        }
    };
    // A client that has closed its end of stdout ends the session by closing stdin too.
    tokio::join!(serving, writing).0
}

impl<T: Tools> ServerHandler for Server<T> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("reeve", env!("CARGO_PKG_VERSION")))
            .with_instructions(T::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(T::list_tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = crate::json::present(request.arguments.unwrap_or_default().into());
        let call = context.ct.run_until_cancelled(self.0.call(&request.name, arguments));
        match call.await {
            Some(Some(result)) => Ok(result.into()),
            Some(None) => {
                Err(ErrorData::invalid_params(format!("there is no tool {:?}", head(&request.name, 100)), None))
            }
            None => Err(ErrorData::internal_error("the call was cancelled; the task goes on", None)),
        }
    }
}
