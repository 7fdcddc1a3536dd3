"""The sentences and tables that every report shows."""
