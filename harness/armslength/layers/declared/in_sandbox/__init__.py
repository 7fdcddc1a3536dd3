"""This runs inside a sandbox, on whatever Python its image has."""
