"""The program that installs a Python project. It runs in a sandbox, on Python 3.8 or later."""
