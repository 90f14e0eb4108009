"""The MCP debugging server: sessions, hypotheses, and executions whose logs are the evidence."""
