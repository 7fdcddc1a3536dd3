"""Taking the attempts of earlier runs in place of new ones."""
