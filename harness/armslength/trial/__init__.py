"""One trial: attempt, grade and measure."""
