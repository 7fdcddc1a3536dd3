"""SWE-bench Pro."""
