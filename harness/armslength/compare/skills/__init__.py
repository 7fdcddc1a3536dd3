"""A study made from a skill and its prompts."""
