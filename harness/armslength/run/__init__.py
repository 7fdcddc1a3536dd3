"""Which trials are wanted, which are stored, and running the rest."""
