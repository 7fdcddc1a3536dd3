"""Which trials a run has."""
