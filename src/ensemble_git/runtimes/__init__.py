"""Agent runtimes: their hooks, their set-up, waking them, and the MCP server."""
