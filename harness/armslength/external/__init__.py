"""Other people's results and benchmarks, read as ours."""
