"""commit0: Python libraries, to be written from their stubs."""
