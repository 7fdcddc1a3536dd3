"""Taking the project out of an install's workspace, so that only what the install made is saved."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from armslength import trees
from armslength.agents import all_places
from armslength.languages.ecosystem import DependenciesUnavailable
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import Sandbox
from armslength.trees import Tree
from armslength.workbench.install_failures import PassingInstallFault

MOST_NEW_PATHS = 1000
LIST_FOLDERS = """xargs -0 sh -c 'find "$@" -mindepth 1 -maxdepth 1 -print0 2>/dev/null' sh; :"""
REMOVE_FILES = """rm -rf .git; xargs -0 rm -rf --; find "$HOME" /tmp -mindepth 1 -delete; :"""
REMOVE_FOLDERS = "xargs -0 rmdir -- 2>/dev/null; :"


def leave_only_what_is_new(sandbox: Sandbox, project: Tree, scratch: Path) -> list[str]:
    """It returns the outermost paths that stay."""

    def run(script: str, paths: Sequence[str]) -> list[str]:
        listed = "".join(f"./{path}\0" for path in paths).encode(errors="surrogateescape")
        output = scratch / "listed"
        timeout_s = sandbox.spec.limits.timeout_s
        command = Command(["sh", "-c", script], timeout_s, output, scratch / "err", listed)
        result = sandbox.exec(command)
        if result.exit_code or result.limit:  # or old files would be saved, and be in every trial
            cause = (result.limit or f"status {result.exit_code}").replace("_", " ")
            raise PassingInstallFault(
                "its dependencies could not be saved",
                f"Taking the project out of them failed ({cause}). Check the free disk space.",
            )
        names = output.read_text("utf-8", "surrogateescape").split("\0")[:-1]
        return [name.removeprefix("./") for name in names]

    whole = trees.overlay(project)
    files = trees.files(whole)
    folders = sorted(whole.keys() - files.keys(), reverse=True)  # the innermost first
    new = set(run(LIST_FOLDERS, [*folders, ""])) - {*whole, ".git"}
    if len(new) > MOST_NEW_PATHS:
        raise DependenciesUnavailable(
            "its install writes too many files among the project's own",
            f"There are over {MOST_NEW_PATHS}, such as {min(new)!r}. Have them in one folder.",
        )
    # Some install scripts write instructions or skills, which the control would then get too.
    for_agents = set(filter(all_places().is_for_agents, new))
    # All sources have one time, so Python could take the project's old bytecode for a task's.
    bytecode = {path for path in new if posixpath.basename(path) == "__pycache__"}
    run(REMOVE_FILES, [*files, *for_agents, *bytecode])
    run(REMOVE_FOLDERS, folders)
    return sorted(new - for_agents - bytecode)
