"""Checks on how a trial came about: delivery, leaks, tampering and receipts."""
