"""SWE-bench: Lite, Verified and Multilingual."""
