"""Programs that run in a sandbox, with nothing but Node.js and Python's standard library."""
