"""From a study to its results."""
