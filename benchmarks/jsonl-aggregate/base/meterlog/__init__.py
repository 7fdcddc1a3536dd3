"""Totals from JSONL usage logs."""

from .billing import statement
from .daily import Report, Row, daily_usage, format_table

__all__ = ["Report", "Row", "daily_usage", "format_table", "statement"]
