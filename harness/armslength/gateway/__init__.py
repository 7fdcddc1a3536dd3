"""The only way out of a sandbox: it holds the real key and records each model request."""
