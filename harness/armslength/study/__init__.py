"""What the user writes: its settings, and the study that is made of them."""
