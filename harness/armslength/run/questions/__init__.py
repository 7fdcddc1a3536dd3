"""Putting the questions of `ask` rules to a model."""
