"""The formats of what a run stores."""
