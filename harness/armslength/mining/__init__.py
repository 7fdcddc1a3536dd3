"""Tasks from a repository's commits."""
