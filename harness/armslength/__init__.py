"""Measures whether an instruction layer makes a coding agent better, worse or only dearer."""

__version__ = "0.1.0"
