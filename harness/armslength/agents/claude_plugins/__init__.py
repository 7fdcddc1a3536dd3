"""Claude Code's plugins: what one holds, and how it is installed in a HOME."""
