"""Work in a task that is in its image, where it is all that changed in the container."""

from dataclasses import replace
from pathlib import Path

from armslength.agents import all_places
from armslength.sandbox.interface import ImageChanges, ImageSandbox, Sandbox
from armslength.sandbox.sandbox_spec import Login
from armslength.study.config import MEGABYTE
from armslength.study.task_files import SOLUTION_FOLDER
from armslength.trees import Tree

CONTAINER = "container.tar"


def is_within(path: str, *folders: str) -> bool:
    """`path` is from a container's root, and `folders` are absolute."""
    return any(f"/{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def _agents_state(login: Login) -> list[str]:
    return [f"{login.home}/{name}" for name in all_places().in_home]


def is_agents_state(login: Login, path: str) -> bool:
    return is_within(path.lstrip("/"), *_agents_state(login))


def capture_container(sandbox: Sandbox, archive: Path) -> ImageChanges:
    max_bytes = sandbox.spec.limits.tree_mb * MEGABYTE
    left_out = [*_agents_state(sandbox.spec.login), SOLUTION_FOLDER]
    return ImageSandbox.of(sandbox).get_changes(archive, max_bytes, left_out)


def put_script(sandbox: Sandbox, folder: str, files: Tree, name: str) -> list[str]:
    """Returns the command that runs it, by its first line or else in bash."""
    executable = replace(files[name], mode=0o755)
    sandbox.put({folder: {**files, name: executable}})
    return ["bash", "-c", '"$0"', f"{folder}/{name}"]
