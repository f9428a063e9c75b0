//! What an editor sends for the worker, in Reeve's terms.

use agent_client_protocol::v1::schema as acp;
use reeve_model::Content;
use reeve_model::session::McpServer;

use super::error::{Result, invalid_params};

pub fn content(block: acp::ContentBlock) -> Result<Content> {
    use acp::EmbeddedResourceResource::{BlobResourceContents, TextResourceContents};
    Ok(match block {
        acp::ContentBlock::Text(block) => Content::Text(block.text),
        acp::ContentBlock::Image(image) => Content::Image { media_type: image.mime_type, base64: image.data },
        acp::ContentBlock::ResourceLink(link) => Content::Document { uri: link.uri, text: None },
        acp::ContentBlock::Resource(embedded) => match embedded.resource {
            TextResourceContents(resource) => Content::Document { uri: resource.uri, text: Some(resource.text) },
            BlobResourceContents(blob) => match blob.mime_type.filter(|media_type| media_type.starts_with("image/")) {
                Some(media_type) => Content::Image { media_type, base64: blob.blob },
                None => Content::Document { uri: blob.uri, text: None },
            },
            _ => return Err(invalid_params("an embedded resource must be text or a blob")),
        },
        _ => return Err(invalid_params("a prompt can have only text, images and resources")),
    })
}

pub fn server(server: acp::McpServer) -> Result<McpServer> {
    match server {
        acp::McpServer::Stdio(server) => Ok(McpServer::Stdio {
            name: server.name,
            command: server.command.to_string_lossy().into(),
            args: server.args,
            env: server.env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
        }),
        acp::McpServer::Http(server) => Ok(McpServer::Http {
            name: server.name,
            url: server.url,
            headers: server.headers.into_iter().map(|header| (header.name, header.value)).collect(),
        }),
        _ => Err(invalid_params("an MCP server must use stdio or HTTP")),
    }
}
