"""A run's folder, and reading it back."""
