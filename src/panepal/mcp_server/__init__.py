"""The MCP tools, over the mail operations, for any transport."""
