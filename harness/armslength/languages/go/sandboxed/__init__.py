"""Programs that run in sandboxes."""
