"""Judging outputs without knowing whose they are."""
