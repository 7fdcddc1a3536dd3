"""How the programs in `sandboxed/` get into a sandbox."""

import shlex
from importlib.resources import files

from armslength.trees import Entry, Tree

FOR_INSTALLS = (
    "finish_install.py",
    "install.sh",
    "lock_addresses.py",
    "manager_shim.sh",
    "missing_packages.py",
)
# With -I, no file of the project can stand in for one of Python's modules.
START = """\
python3 -IBc 'import sys; sys.path.insert(0, sys.argv[1])
from sandboxed.run_js_tests import main
sys.exit(main(sys.argv[2:]))' "$programs" "$@"
"""


def _sources() -> dict[str, str]:
    folder = files("armslength.languages.javascript") / "sandboxed"
    found = {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.is_file()}
    return dict(sorted(found.items()))


def files_for_install() -> Tree:
    needed = [*FOR_INSTALLS, "js_packages.py", "js_runners.py", "package_scripts.py"]
    needed += ["js_test_files.py", "workspace_builds.py", "__init__.py"]
    sources = _sources()
    return {f"sandboxed/{name}": Entry.of(sources[name].encode(), 0o755) for name in needed}


def command_for_tests() -> str:
    """It carries its own programs, so it works in any image that has Node.js."""
    lines = ["programs=$(mktemp -d)", 'mkdir "$programs/sandboxed"']
    for name, source in _sources().items():
        if name not in FOR_INSTALLS:
            lines.append(f'printf %s {shlex.quote(source)} > "$programs/sandboxed/{name}"')
    return "\n".join([*lines, START])
