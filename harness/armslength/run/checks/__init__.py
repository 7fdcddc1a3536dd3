"""Free checks before a run."""
