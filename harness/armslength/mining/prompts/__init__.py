"""The prompt of a mined task: fair to its tests, and silent about its fix."""
