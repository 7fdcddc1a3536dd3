"""Planted bugs as the oracle."""
