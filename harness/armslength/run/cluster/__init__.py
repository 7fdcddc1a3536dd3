"""Trials on a Dask cluster. The client keeps the budget and the files; workers ask it for both."""
