"""Records in, findings out. Nothing here reads or writes a file."""
