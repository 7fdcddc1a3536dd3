"""OpenCode, as `opencode run`."""
