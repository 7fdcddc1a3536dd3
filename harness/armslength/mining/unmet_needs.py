"""What a commit's tests lacked in the sandbox, as far as their output shows."""

import re
from dataclasses import dataclass

OTHER_TESTS = "If only some tests do, give a --test-command that leaves those out."
INSTALL_IT = "Install it with --setup or --image in Docker, or under /usr for bubblewrap."


@dataclass(frozen=True)
class UnmetNeed:
    """Why tests cannot pass here. Commits with the same fault get equal ones."""

    cause: str
    remedy: str


# The first that matches wins: with no network, a look-up's own connection is refused too.
SIGNS = (
    (
        r"Could not resolve host|failure in name resolution|Name or service not known|EAI_AGAIN"
        r"|ENOTFOUND|Network is unreachable|no such host|dial tcp: lookup |failed to lookup address"
        r"|NameResolutionError",
        UnmetNeed("its tests need the network, and trials are offline", OTHER_TESTS),
    ),
    (
        r"Docker daemon|docker\.sock",
        UnmetNeed("its tests need Docker, which no trial can reach", OTHER_TESTS),
    ),
    (
        r"playwright install|Could not find Chrom|Failed to launch the browser",
        UnmetNeed("its tests need a browser, which the sandbox lacks", INSTALL_IT),
    ),
    (
        r"(?i:connection refused)|ECONNREFUSED|could not connect to server",
        UnmetNeed(
            "its tests need a running service, such as a database",
            f"{INSTALL_IT} Then give a --test-command that starts it before the tests.",
        ),
    ),
    (
        r"(?:No module named|Cannot find (?:module|package)) '(?P<name>@[\w.-]+/[\w.-]+|\w[\w-]*)",
        UnmetNeed(
            "its tests import {name}, which the project's install does not provide",
            "Add the package that has it with --package. If the project's build makes it, give a "
            "--test-command that builds first.",
        ),
    ),
    (
        r"(?P<name>[A-Za-z][\w.+-]{0,40})(?:: command not found|: not found"
        r"|\": executable file not found)",
        UnmetNeed(
            "its tests run {name}, which the sandbox lacks",
            INSTALL_IT,
        ),
    ),
)


def unmet_need(output: str) -> UnmetNeed | None:
    for pattern, need in SIGNS:
        found = re.search(pattern, output)
        if found:
            return UnmetNeed(need.cause.format(**found.groupdict()), need.remedy)
    return None
