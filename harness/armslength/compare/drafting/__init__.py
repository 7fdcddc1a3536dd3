"""A model's draft of the rules in a layer."""
