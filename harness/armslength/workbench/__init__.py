"""The engine, the gateway and the file trees that one process shares."""
