"""The files that define a repository's named commands today, which is when its layer is from."""

from armslength.layers.project_scripts import is_script_file
from armslength.mining.history import History
from armslength.trees import Tree


def script_files(history: History) -> Tree:
    listing = history.listing(history.commit("HEAD").hexsha)
    return history.tree({path: blob for path, blob in listing.items() if is_script_file(path)})
