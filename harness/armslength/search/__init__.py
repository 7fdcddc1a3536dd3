"""An author agent improves a layer on some tasks, and the result is judged once on others."""
