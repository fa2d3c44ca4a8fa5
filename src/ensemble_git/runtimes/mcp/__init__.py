"""The MCP server. Only `server` and `pipes` import the SDK, which takes a second to load."""
