"""`python -m armslength`, which puts the working folder first on the import path."""

import os
import sys

# The user's project may have a package with the name of one that armslength imports.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():
    del sys.path[0]

from armslength.cli import main

main()
