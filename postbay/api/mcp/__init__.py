"""The operation table as MCP tools. Only `tools` imports the SDK, which is slow to load and large."""
