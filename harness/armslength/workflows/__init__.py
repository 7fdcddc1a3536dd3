"""Each builds an ordinary study, and runs it."""
