"""Sandboxes as bubblewrap namespaces."""
