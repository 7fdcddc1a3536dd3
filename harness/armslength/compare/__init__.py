"""Studies made from a repository's layer or from a skill."""
