"""What users add: plugins, MCP servers, skills, agent definitions and memories."""
