"""What decides whether a trial passed. `oracle` has the interface, and `kinds` the table."""
