"""What a study and its results are, and how they are read from disk."""
