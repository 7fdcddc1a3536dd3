"""The model APIs that the gateway understands."""
