"""The usual causes of a failed install, by what cargo and the compiler print."""

import re

from armslength.languages.ecosystem import DependenciesUnavailable

IN_DOCKER = "or with --sandbox docker, give --setup 'apt-get update && apt-get install -y PACKAGE'."
# A pattern, a summary and a remedy. The first group that matched takes the place of {}.
CAUSES = (
    (
        r"(?m)^the registry has the project's own (\S+ \S+)",
        "without a Cargo.lock, it would get a later release of itself",
        "A dependency needs {}, in which an agent could read the answer. "
        "Run `rustup update`, since cargo 1.93 can go by a date, or commit a Cargo.lock.",
    ),
    (
        r"requires rustc ([\d.]+\d)|feature `(edition\d+)` is required"
        r"|(lock file version `?\d+`?)",
        "it needs a later Rust",
        "Cargo asks for {}. Run `rustup update`, or with Docker, give a later --image.",
    ),
    (
        r"(`#!\[feature\]`) may not be used on the|(`-Z`) flag is only accepted on the nightly",
        "it needs a nightly Rust",
        "It uses {}. Run `rustup toolchain install nightly`, and name that in rust-toolchain.toml.",
    ),
    (
        r"no token found for `([^`]+)`|registry index was not found in any \S+ `([^`]+)`"
        r"|from `\w+://([^/`]+)\S* \S*,? ?got 40[17]",
        "it needs a private registry",
        "It uses {}, and an install gets none of your tokens. Use a mirror that needs no login, "
        "or commit the output of `cargo vendor`.",
    ),
    (
        r"(?s)Updating git repository `\w+://(?:\w+@)?([^/`]+).*failed to (?:clone|fetch) into",
        "it has a dependency in a git repository",
        "If that repository is public, give --install-host {}.",
    ),
    (
        r"failed to read `/workspace/(\S+)/Cargo\.toml`",
        "it needs a folder that is not in the repository",
        "That is {}. Submodules are empty in tasks.",
    ),
    (
        r"The system library `([^`]+)` required by|Could not find directory of (OpenSSL)"
        r"|Unable to find (libclang)|(?:cannot find|unable to find library) -l(\S+)",
        "it needs a system library",
        f"That is {{}}. Install its development package on this machine, {IN_DOCKER}",
    ),
    (
        r"linker `([^`]+)` not found|is `([^`]+)` not installed|Could not find `(protoc)`"
        r"|failed to find tool \"([^\"]+)\"|-fuse-ld=(mold)\b|The (pkg-config) command could not",
        "its build needs a program that is missing",
        f"That is {{}}. Install it among this machine's system programs, {IN_DOCKER}",
    ),
    (
        r"error\[E0658\]: (.*)",
        "it uses a feature that this Rust lacks",
        "The compiler says: {}. Install the toolchain that the project names, with `rustup "
        "toolchain install` in its folder, or run `rustup update`.",
    ),
)


def explain(output: str) -> DependenciesUnavailable | None:
    for pattern, summary, remedy in CAUSES:
        match = re.search(pattern, output)
        if match:
            detail = next(filter(None, match.groups()))
            return DependenciesUnavailable(summary, remedy.format(detail))
    return None
