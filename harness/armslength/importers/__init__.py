"""Other formats in; tasks or results out."""
