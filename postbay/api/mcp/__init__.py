"""The operation table as MCP tools. Only `server` and `tools` import the SDK, which is slow to load."""
