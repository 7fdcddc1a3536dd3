"""Which commands a shell script runs, and which files they read and write."""
