"""The loop as driven from inside an agent's session: `scate step`, the stop hook and MCP."""
