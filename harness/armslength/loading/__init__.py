"""Reading a study from disk, without its secrets. It knows where each agent keeps its files."""
