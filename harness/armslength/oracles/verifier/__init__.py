"""A task's own verifier as the oracle."""
