// The least that an MCP server on the official SDK can be: one tool, over stdio.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "minimal", version: "0" });
server.registerTool("hello", { description: "Says hello." }, () => ({ content: [{ type: "text", text: "Hello." }] }));
await server.connect(new StdioServerTransport());
