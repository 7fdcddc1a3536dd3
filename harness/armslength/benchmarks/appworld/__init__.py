"""AppWorld: errands in simulated apps."""
