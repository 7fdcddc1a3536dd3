"""What a layer consists of, and what it needs in order to work."""
