provider: claude-sdk
