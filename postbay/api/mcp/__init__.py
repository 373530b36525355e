"""The operation table as MCP tools."""
