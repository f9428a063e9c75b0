- insert:
    - id: reeve
      name: dsh-reeve
      config:
        tools: $TOOLS
    - id: reeve-mcp
      name: "@deepseek-ai/dsh-mcp-client"
      inject: [reeveServer]
      config:
        transport: stdio
        serverName: !!js ctx.reeveServer.name
        command: !!js ctx.reeveServer.command
        args: !!js ctx.reeveServer.args
        env: !!js ctx.reeveServer.env
        toolCallTimeoutMs: $TIMEOUT_MS
        # Otherwise a fault of Reeve's would keep all of dsh from starting.
        failOnStartupError: false
