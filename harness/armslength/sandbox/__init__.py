"""Isolated places to run commands: Docker containers, or bubblewrap."""
