"""Comparing an agent with a whole plugin and without it."""
