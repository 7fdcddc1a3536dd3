"""What the user writes, and loading it."""
