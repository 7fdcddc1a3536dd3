"""Hidden tests as the oracle."""
