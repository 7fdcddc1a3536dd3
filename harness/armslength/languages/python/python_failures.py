"""The usual reasons why a Python project cannot be installed, from what the install printed."""

import re

from armslength.languages.ecosystem import DependenciesUnavailable

# A pattern, the cause and the remedy. The first that matches is given.
CAUSES = (
    (
        r"error: the image has (\S+) installed",
        "the image has the project installed",
        "An agent could read a later version of {0} there. Use an image that does not have it.",
    ),
    (
        r"No interpreter found for|incompatible with the project's Python requirement",
        "the image has no Python that the project allows",
        "Leave out --image, or give one whose python3 meets the project's requires-python.",
    ),
    (
        r"Git operation failed",
        "it has a dependency from a git repository",
        "Allow that repository's host with --install-host.",
    ),
    (
        r"\b40[13] (Unauthorized|Forbidden)|lack of valid authentication",
        "a package index refused its install",
        "An install gets no password or token, since it runs the project's code. "
        "Set UV_DEFAULT_INDEX to a mirror that needs none.",
    ),
    (
        r"is missing an upload date",
        "the package index gives no upload dates",
        "Releases are chosen by date. Set UV_DEFAULT_INDEX to an index that has them.",
    ),
    (
        r"error sending request|Request failed after",
        "a package index could not be reached",
        "Check the network. To use another index, set UV_DEFAULT_INDEX.",
    ),
    (
        r"(?i)can't find Rust compiler|Cargo, the Rust package manager|Rust not found",
        "building it needs Rust",
        "Use --sandbox docker with an --image that has Python and Cargo, and allow Cargo's "
        "registry with --install-host.",
    ),
    (
        r"fatal error: (\S+\.h): No such file|(\S+) executable not found"
        r"|No such file or directory: '(gcc|cc|g\+\+|c\+\+|[\w-]+-gcc|pkg-config)'",
        "building it needs a system package",
        "{0} is missing. Install its package on this machine, or in Docker with --setup.",
    ),
    (
        r"pyproject\.toml changed significantly|Failed to parse `?\S*lock",
        "its lock file cannot be used",
        "It is damaged, or does not match pyproject.toml. Choose other commits with --pins.",
    ),
    (
        r"No solution found",
        "no releases of that date meet its requirements",
        "If some come from another index, name that in UV_INDEX.",
    ),
)


def explain(output: str) -> DependenciesUnavailable | None:
    words = " ".join(output.split())  # uv wraps its lines
    for pattern, cause, remedy in CAUSES:
        if found := re.search(pattern, words):
            return DependenciesUnavailable(cause, remedy.format(*filter(None, found.groups())))
    return None
