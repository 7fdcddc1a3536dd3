"""What decides whether a trial passed."""
