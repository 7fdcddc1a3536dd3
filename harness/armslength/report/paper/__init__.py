"""The paper package: a write-up, its data, and whether it is ready to be published."""
