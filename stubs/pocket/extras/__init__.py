"""What a larger harness adds: records, a failure block, a status command, an API and MCP servers."""
