"""Layered .env files."""

from .config import Config, MissingSetting, load
from .parser import ParseError, parse
from .writer import render

__all__ = ["Config", "MissingSetting", "ParseError", "load", "parse", "render"]
