"""What an agent changed, and which of it is graded."""
