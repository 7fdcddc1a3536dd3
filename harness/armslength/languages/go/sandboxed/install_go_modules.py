"""Downloads a Go project's modules, fills the build cache, and builds the tools that are wanted.

It runs in the install's sandbox, on Python 3.9+, in the project's folder.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SHARED = Path("/opt/cache/go")  # between one repository's installs
PROGRAMS = Path("/opt/packages/bin")
WORKSPACE = Path("/workspace")
# Go sets the time of a cache's file as it uses it, if that is over an hour ago.
UNUSED_SECONDS = 2 * 3600
FAR_FUTURE = 4_102_444_800
MOST_RELEASES_TRIED = 25
# Quicker to build, except for the standard library, which is in the cache as it is.
NO_DEBUGGING = ("-gcflags=all=-dwarf=false", "-gcflags=std=", "-ldflags=-s -w")
# Of dependencies' source. With more, building it all again would double an install that is long.
MOST_BYTES_FOR_RACE = 60_000_000


def go(*arguments: str, folder: Path = Path(), **variables: str) -> bool:
    done = subprocess.run(["go", *arguments], cwd=folder, env={**os.environ, **variables})
    return done.returncode == 0


def ask(*arguments: str, folder: Path = Path(), **variables: str) -> str:
    env = {**os.environ, **variables}
    done = subprocess.run(["go", *arguments], cwd=folder, env=env, stdout=subprocess.PIPE)
    return done.stdout.decode(errors="replace")


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    for part in text.split("\n}\n")[:-1]:
        yield json.loads(part + "}")


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def copy_missing(files: list[Path], source: Path, target: Path) -> None:
    for file in files:
        copy = target / file.relative_to(source)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target / "partial")  # an install may be stopped at any moment
            os.replace(target / "partial", copy)


def download(folder: Path, packages: list[str]) -> bool:
    proxies = f"file://{SHARED}/downloads,{ask('env', 'GOPROXY').strip()}"
    if (folder / "vendor/modules.txt").exists():
        return True
    if not go("mod", "download", folder=folder, GOPROXY=proxies):
        return False
    # `go mod tidy` also reads the modules that dependencies test with. go.sum names them.
    sums = folder / "go.sum"
    summed = sums.read_text() if sums.exists() else ""
    listed = ask("list", "-m", "-e", "all", folder=folder, GOPROXY=proxies).splitlines()
    wanted = [line.replace(" ", "@") for line in listed if f"\n{line} h1:" in f"\n{summed}"]
    if wanted:
        go("mod", "download", *wanted, folder=folder, GOPROXY=proxies)
    return not packages or go("mod", "download", *packages, folder=folder)


def share_downloads() -> None:
    """Without the lists of versions, so that only a version that is asked for can come back."""
    downloads = Path(os.environ["GOMODCACHE"], "cache/download")
    files = [path for path in files_in(downloads) if path.suffix in (".zip", ".mod", ".info")]
    copy_missing(files, downloads, SHARED / "downloads")


def is_own(package: dict[str, Any]) -> bool:
    folder = Path(package.get("Dir", "/"))
    return WORKSPACE in (folder, *folder.parents) and "vendor" not in folder.parts


def build_dependencies(packages: list[dict[str, Any]], variants: list[list[str]]) -> None:
    """In the shared cache, as the imports of one empty test. What that uses is then copied."""
    outside = {each["ImportPath"] for each in packages if not is_own(each)}
    unusable = {each["ImportPath"] for each in packages if each.get("Incomplete")}
    unusable |= {each["ImportPath"] for each in packages if each.get("Name") == "main"}
    imports = {path for each in packages if is_own(each) for path in each.get("Imports", [])}
    imports &= outside - unusable
    lines = [
        f'import _ "{path}"\n' for path in sorted(imports) if "internal" not in path.split("/")
    ]
    empty = Path("armslength_imports")
    empty.mkdir()
    (empty / "imports_test.go").write_text("".join(["package imports\n", *lines]))

    shared = SHARED / "builds"
    unused = time.time() - UNUSED_SECONDS
    for file in files_in(shared):
        if file.stat().st_mtime > unused:
            os.utime(file, (unused, unused))
    for flags in variants:
        go("test", *flags, "-count=1", "-exec=true", f"./{empty}", GOCACHE=str(shared))
    shutil.rmtree(empty)
    used = [file for file in files_in(shared) if file.stat().st_mtime > unused + 1]
    copy_missing(used, shared, Path(os.environ["GOCACHE"]))


def source_bytes(package: dict[str, Any]) -> int:
    names = [*package.get("GoFiles", []), *package.get("CFiles", [])]
    paths = [Path(package.get("Dir", "/"), name) for name in names]
    return sum(path.stat().st_size for path in paths if path.is_file())


def build(patterns: list[str], uses_race: bool) -> bool:
    """False if most of the project does not compile."""
    listing = ["list", "-e", "-test", "-json"]
    packages = list(objects_in(ask(*listing, "-deps", *patterns)))
    size = sum(source_bytes(each) for each in packages if not is_own(each))
    print(f"Building {len(packages)} packages, with {size} bytes of dependencies", flush=True)
    variants = [[], ["-race"]] if uses_race and size <= MOST_BYTES_FOR_RACE else [[]]
    build_dependencies(packages, variants)
    built = list(objects_in(ask(*listing, "-export", *patterns)))
    own = [each for each in built if each.get("GoFiles") and " " not in each["ImportPath"]]
    own = [each for each in own if not each["ImportPath"].endswith(".test")]
    if 2 * sum("Export" in each for each in own) >= len(own):
        return True
    return go("build", *patterns)


def newest_release(module: str, pin: str, date: str, variables: dict[str, str]) -> str | None:
    """Of those that were out by then, and that this Go can build."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)[:3]]

    own = numbers(ask("env", "GOVERSION"))
    versions = ask("list", "-m", "-versions", module, folder=SHARED, **variables).split()[1:]
    releases = [version for version in reversed(versions) if "-" not in version]
    if pin:
        releases = [version for version in releases if f"{version}.".startswith(f"{pin}.")]
    oldest = None
    for version in releases[:MOST_RELEASES_TRIED]:
        answer = ask("list", "-m", "-json", f"{module}@{version}", folder=SHARED, **variables)
        for release in objects_in(answer):
            if numbers(release.get("GoVersion", "1")) <= own:
                oldest = version
                if release.get("Time", "") <= date:
                    return version
    return oldest


def built_from(program: str | Path) -> set[str]:
    """The modules in a program. There are none if it is not written in Go."""
    return set(re.findall(r"(?m)^\t(?:mod|dep)\t(\S+)", ask("version", "-m", str(program))))


def add_tool(name: str, source: list[str], date: str, own_modules: set[str]) -> None:
    module, package, pin = source
    present = shutil.which(name)
    if present and module in built_from(present):
        return
    if ask("list", "-e", "-f={{if not .Incomplete}}{{.Name}}{{end}}", package) == "main\n":
        if go("build", "-o", str(PROGRAMS / name), package):  # go.mod has a version of it
            return
    kept = SHARED / "tools" / ask("env", "GOVERSION").split()[0] / f"{package}@{pin}"
    variables = {"GOMODCACHE": f"{SHARED}/modules", "GOCACHE": f"{SHARED}/builds"}
    # A later linter finds fault with code that the agent never touched. But this Go may be too new
    # to build the one that the project names.
    for wanted in dict.fromkeys([pin, ""]):
        if (kept / name).exists():
            break
        version = newest_release(module, wanted, date, variables)
        if version:
            release = f"{package}@{version}"
            go("install", *NO_DEBUGGING, release, folder=SHARED, GOBIN=str(kept), **variables)
    # A tool that is built on the project may have a later version of it.
    if (kept / name).exists() and own_modules.isdisjoint(built_from(kept / name)):
        shutil.copy(kept / name, PROGRAMS / name)
    else:
        print(f"{name} could not be added", flush=True)


def main() -> None:
    settings = json.loads(Path(sys.argv[1]).read_text())
    os.environ["GOGC"] = "300"  # compilers then take more memory and less time
    for folder in (SHARED / "downloads", PROGRAMS):
        folder.mkdir(parents=True, exist_ok=True)
    # Go keeps what it read of a file by its size and its time, and a task's files have this time.
    for path in WORKSPACE.rglob("*.go"):
        if not path.is_symlink():
            path.touch()
    if not download(Path(), settings["packages"]):
        sys.exit(1)
    for other in settings["other_modules"]:
        download(WORKSPACE / other, [])
    share_downloads()
    if not build(settings["patterns"], settings["uses_race"]):
        sys.exit(1)
    for name, source in settings["tools"].items():
        add_tool(name, source, settings["date"], set(settings["own_modules"]))
    # Or else Go would set their times, and each sandbox would get its own copy of each file.
    for file in files_in(Path(os.environ["GOCACHE"])):
        os.utime(file, (FAR_FUTURE, FAR_FUTURE))


if __name__ == "__main__":
    main()
