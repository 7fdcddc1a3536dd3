"""What the benchmarks that are rows of a dataset share."""
