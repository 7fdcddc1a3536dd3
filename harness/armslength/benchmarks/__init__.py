"""Public benchmarks, read as ordinary tasks. Each has a folder, and a line in `known_benchmarks`.

A folder's `*_importer` makes the tasks, and pins the benchmark's judge if it has one. Its
`*_driver` calls that judge: see `driver_support`. A driver runs where none of our package can be
imported, so a folder's `__init__` must import nothing.
"""
