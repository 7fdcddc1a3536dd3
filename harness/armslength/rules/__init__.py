"""Whether an agent kept a rule."""
