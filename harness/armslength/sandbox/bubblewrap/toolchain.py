"""What a bubblewrap sandbox sees of this machine: its programs, and a pytest of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength.builds import wheels
from armslength.errors import SetupError
from armslength.sandbox.engine import Notify
from armslength.sandbox.toolchains import LocalToolchain
from armslength.storage import cached_directory

ENVIRONMENT = "/opt/env"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PATH = f"{ENVIRONMENT}/bin:{SYSTEM_PATH}"
PYTEST = (
    "pytest==9.2.0",
    "pluggy==1.7.0",
    "iniconfig==2.3.1",
    "packaging==26.4",
    "pygments==2.21.1",
)
SYSTEM_ROOTS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
# The rest of /etc describes this machine, and may hold its secrets.
SYSTEM_SETTINGS = (
    "alternatives",
    "ld.so.cache",
    "ssl/certs",
    "java-*",
    "services",
    "protocols",
    "mime.types",
    "os-release",
    "fonts",
    "chromium.d/default-flags",  # Debian's launcher fails with no file there
)
DESCRIBE = "import json, platform, sys; print(json.dumps([platform.python_version(), sys.prefix]))"


@dataclass(frozen=True)
class Toolchain:
    """The Python that a sandbox runs, and bubblewrap's arguments for all that it sees."""

    python: str
    description: str
    mounts: list[str]
    path: str = PATH


def _find_python() -> tuple[Path, str, Path]:
    """The system's Python if it is recent enough, else the one that runs the harness."""
    own = Path(sys.base_prefix, "bin", f"python3.{sys.version_info.minor}")
    for python in (Path("/usr/local/bin/python3"), Path("/usr/bin/python3"), own):
        if not python.exists():
            continue
        answer = subprocess.run([python, "-ISc", DESCRIBE], capture_output=True)
        if not answer.stdout:
            continue
        version, prefix = json.loads(answer.stdout)
        major, minor = version.split(".")[:2]
        if (int(major), int(minor)) >= (3, 11):
            return python.resolve(), version, Path(prefix).resolve()
    raise SetupError("Bubblewrap needs Python 3.11 or later. Install the system's python3.")


def _pytest_environment(python: Path, version: str, notify: Notify) -> Path:
    minor = version.rpartition(".")[0]

    def fill(directory: Path) -> None:
        notify("Installing pytest for bubblewrap (once)")
        packages = f"lib/python{minor}/site-packages"
        wheels.pip("install", *PYTEST, "--no-compile", f"--target={directory / packages}")
        compile_all = ["-Im", "compileall", "-q", "-d", f"{ENVIRONMENT}/{packages}", packages]
        subprocess.run([python, *compile_all], cwd=directory, capture_output=True)
        (directory / "pyvenv.cfg").write_text(f"home = {python.parent}\n")
        (directory / "lib64").symlink_to("lib")
        programs = directory / "bin"
        programs.mkdir()
        for name in ("python", "python3"):
            (programs / name).symlink_to(python)
        (programs / "pytest").write_text(
            f"#!{ENVIRONMENT}/bin/python3\nimport pytest\nraise SystemExit(pytest.console_main())\n"
        )
        (programs / "pytest").chmod(0o755)

    name = f"{PYTEST[0].replace('==', '-')}-{version}{str(python).replace('/', '-')}"
    return cached_directory(name, fill)


def system_mounts() -> tuple[list[str], list[Path]]:
    """Bubblewrap's arguments for the system's programs, and the folders that they show."""
    arguments = []
    shown = []
    for name in SYSTEM_ROOTS:
        path = Path("/", name)
        if path.is_symlink():
            arguments += ["--symlink", os.readlink(path), str(path)]
        elif path.is_dir():
            shown.append(path)
    for pattern in SYSTEM_SETTINGS:
        shown += [path for path in Path("/etc").glob(pattern) if path.exists()]
    for path in shown:
        arguments += read_only(path, str(path))
    return arguments, shown


def read_only(source: Path, target: str) -> list[str]:
    # Bubblewrap would make missing parents closed to any user but the one who started it.
    return ["--dir", os.path.dirname(target), "--ro-bind", str(source), target]


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _to_hide(private: Iterable[Path], shown: list[Path], notify: Notify) -> list[Path]:
    system_folders = [Path(name) for name in (*SYSTEM_PATH.split(":"), "/usr/lib")]
    hidden: list[Path] = []
    for path in sorted({path.resolve() for path in private if os.path.isdir(path)}):
        if not is_inside(path, shown) or is_inside(path, hidden):
            continue
        if any(folder.is_relative_to(path) for folder in system_folders):
            notify(
                f"warning: agents can read {path}, since it holds the system's programs. Move "
                "your repository, study or home folder out of it, or use --sandbox docker."
            )
        else:
            hidden.append(path)
    return hidden


def find_toolchain(private: Iterable[Path], notify: Notify) -> Toolchain:
    """`private` folders stay hidden even where they lie among the system's."""
    python, version, prefix = _find_python()
    mounts, shown = system_mounts()
    needed = [python, prefix / "lib"]
    for path in needed:
        if not is_inside(path, shown):
            shown.append(path)
            mounts += read_only(path, str(path))
    for folder in _to_hide(private, shown, notify):
        mounts += ["--tmpfs", str(folder)]
        for path in needed:  # a project may keep its own Python
            if path.is_relative_to(folder):
                mounts += read_only(path, str(path))
        mounts += ["--remount-ro", str(folder)]
    mounts += read_only(_pytest_environment(python, version, notify), ENVIRONMENT)
    return Toolchain(str(python), f"Python {version}, {PYTEST[0].replace('==', ' ')}", mounts)


def with_local(system: Toolchain, local: LocalToolchain, private: Sequence[Path]) -> Toolchain:
    """With a language's toolchain, wherever on this machine that is."""
    private = [folder.resolve() for folder in private]
    mounts = list(system.mounts)
    for path in local.shown:
        for folder in private:
            if folder.is_relative_to(path.resolve()) and not is_inside(folder, local.hidden):
                raise SetupError(
                    f"{local.description} is in {path}, which also holds {folder}. An agent must "
                    "not read that. Install it in a folder of its own, or use --sandbox docker."
                )
        if path.exists():
            mounts += read_only(path, str(path))
    for folder in local.hidden:
        if folder.is_dir():
            mounts += ["--tmpfs", str(folder), "--remount-ro", str(folder)]
    # A folder of the system's stays last, so that its python3 does not hide the one with pytest.
    own = [str(each) for each in local.programs if str(each) not in SYSTEM_PATH.split(":")]
    description = f"{local.description}, {system.description}"
    return Toolchain(system.python, description, mounts, ":".join([*own, system.path]))
