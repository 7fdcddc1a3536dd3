"""Rust, built and tested with cargo."""
