"""The packages that skills, plugins, hooks and servers declare, made to work offline."""
