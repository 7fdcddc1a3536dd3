"""A finished tree in, verdicts out."""
