"""aec-bench: engineering calculations."""
