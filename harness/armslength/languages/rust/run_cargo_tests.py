"""Runs in a sandbox: tests the Rust files that it is given, or all, and writes JUnit XML.

Cargo builds the tests. Each then runs in a process of its own, one at a time, so a test that
crashes, hangs or exits hides no other. It needs only Python's standard library.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

# The packages that the install could build with all of their features, one name on each line.
ALL_FEATURES = Path("/opt/packages/cargo/builds-with-all-features")
LAST_RUN = Path(tempfile.gettempdir(), "files-at-last-test-run.json")
NOT_INPUTS = (".git", "node_modules")
NEVER_UPDATE = {"CI": "true", "INSTA_UPDATE": "no", "INSTA_FORCE_PASS": "0"}
# In place of running a test program, cargo notes the variables that it would give it.
NOTE_VARIABLES = json.dumps(["sh", "-c", 'env -0 >"$0.variables"'])
NEEDED_FEATURE = re.compile(r'(?<!not\()\bfeature *= *"([\w+-]+)"')
OUTPUT_SHOWN = 20_000

Json = dict[str, Any]


@dataclass
class CargoTarget:
    """A library, a program or an integration test, and the files whose tests are wanted of it."""

    package: Json
    details: Json
    files: set[Path] = field(default_factory=set)  # if empty, all of its tests are wanted

    @property
    def root(self) -> Path:
        return Path(self.details["src_path"]).resolve()

    @property
    def kind(self) -> str:
        kind: str = self.details["kind"][0]
        return kind if kind in ("bin", "test", "example", "bench") else "lib"

    @property
    def name(self) -> str:
        return f"{self.package['name']}::{self.kind}::{self.details['name']}"

    @property
    def options(self) -> list[str]:
        return ["--lib"] if self.kind == "lib" else [f"--{self.kind}={self.details['name']}"]

    def has(self, file: Path) -> bool:
        """Whether the file is its root, or is in a module that its root declares."""
        if file == self.root:
            return True
        if not (file.is_relative_to(self.root.parent) and self.root.is_file()):
            return False
        module = re.escape(file.relative_to(self.root.parent).parts[0].removesuffix(".rs"))
        return bool(re.search(rf"\bmod (r#)?{module} *[;{{]", read(self.root)))

    def file_of(self, test: str) -> Path:
        """The innermost of a test's modules that has a file."""
        file = self.root
        folder = self.root.parent
        for module in test.split("::")[:-1]:
            name = module.removeprefix("r#")
            endings = re.findall(rf"\bmod (?:r#)?{re.escape(name)}\s*([;{{])", read(file))
            is_inline = set(endings) == {"{"}  # an agent may have left a file of that name
            for candidate in (folder / f"{name}.rs", folder / name / "mod.rs"):
                if not is_inline and candidate.is_file() and self.has(candidate):
                    file = candidate
            folder /= name
        return file


def read(file: Path) -> str:
    return file.read_text("utf-8", "replace")


def touch_changed_files() -> None:
    """Cargo goes by modification times, and files arrive in a sandbox with an old one."""
    before = json.loads(LAST_RUN.read_text()) if LAST_RUN.exists() else {}
    now = {}
    for folder, inner, names in os.walk("."):
        inner[:] = [name for name in inner if name not in NOT_INPUTS]
        if "CACHEDIR.TAG" in names:  # cargo's own output
            inner.clear()
            continue
        for file in (Path(folder, name) for name in names):
            if file.is_file() and not file.is_symlink():
                now[str(file)] = hashlib.sha256(file.read_bytes()).hexdigest()
                if now[str(file)] != before.get(str(file)):
                    file.touch()
    LAST_RUN.write_text(json.dumps(now))


def workspace_of(manifest: Path, known: dict[Path, Json]) -> list[Json]:
    """Its packages, which are added to those `known` by their manifests."""
    argv = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    done = subprocess.run(argv, cwd=manifest.parent, stdout=subprocess.PIPE)
    packages: list[Json] = [] if done.returncode else json.loads(done.stdout)["packages"]
    known[manifest] = {}
    known.update({Path(package["manifest_path"]): package for package in packages})
    return packages


def targets_of(package: Json) -> list[CargoTarget]:
    return [CargoTarget(package, each) for each in package.get("targets", ()) if each["test"]]


def wanted_targets(paths: list[str]) -> list[CargoTarget]:
    known: dict[Path, Json] = {}
    if not paths:
        packages = workspace_of(Path("Cargo.toml").resolve(), known)
        return [target for package in packages for target in targets_of(package)]
    wanted: dict[str, CargoTarget] = {}
    whole: dict[str, CargoTarget] = {}
    for file in (Path(path).resolve() for path in paths):
        manifests = (folder / "Cargo.toml" for folder in file.parents)
        manifest = next(filter(Path.is_file, manifests), None)
        if not (manifest and file.is_file()):
            continue
        if manifest not in known:
            workspace_of(manifest, known)
        targets = targets_of(known[manifest])
        holders = [target for target in targets if target.has(file)]
        for target in holders:
            wanted.setdefault(target.name, target).files.add(file)
        if not holders:  # it may be loaded by #[path] or by a macro
            for target in targets:
                if target.root.is_file() and f'{file.name}"' in read(target.root):
                    whole[target.name] = target
                elif target.kind != "test" and file.is_relative_to(target.root.parent):
                    whole[target.name] = target
    return list({**wanted, **whole}.values())


def feature_options(targets: list[CargoTarget]) -> list[str]:
    """All features if the package builds with them, or else those that these tests ask for."""
    package = targets[0].package
    if ALL_FEATURES.exists() and package["name"] in ALL_FEATURES.read_text().split():
        return ["--all-features"]
    features = set()
    for target in targets:
        features.update(target.details.get("required-features", ()))
        for file in target.files or filter(Path.is_file, [target.root]):
            features.update(set(NEEDED_FEATURE.findall(read(file))) & set(package["features"]))
            if file != target.root:
                features.update(features_of_module(target, file) & set(package["features"]))
    return [f"--features={feature}" for feature in sorted(features)]


def features_of_module(target: CargoTarget, file: Path) -> set[str]:
    module = re.escape(file.relative_to(target.root.parent).parts[0].removesuffix(".rs"))
    declared = re.findall(rf"((?:#\[.*\]\s*)+)(?:pub\S* )?mod {module};", read(target.root))
    return set(NEEDED_FEATURE.findall("".join(declared)))


def build(targets: list[CargoTarget], features: list[str]) -> dict[str, str]:
    """The test program of each target that builds, by the target's name. They share a package."""
    host = subprocess.check_output(["rustc", "-vV"], text=True).split("host: ")[1].split()[0]
    argv = ["cargo", "test", "--message-format=json-render-diagnostics", *features]
    argv += [f"--config=target.{host}.runner={NOTE_VARIABLES}", "-p", targets[0].package["id"]]
    argv += [option for target in targets for option in target.options]
    folder = Path(targets[0].package["manifest_path"]).parent
    done = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    programs: dict[str, str] = {}
    if not done.returncode:
        for line in done.stdout.splitlines():
            message = json.loads(line) if line.startswith(b'{"reason":"compiler-artifact"') else {}
            if message.get("executable") and message["profile"]["test"]:
                name = CargoTarget(targets[0].package, message["target"]).name
                programs[name] = message["executable"]
    elif len(targets) > 1:  # one that does not build must not hide the others
        for target in targets:
            programs.update(build([target], features))
    return programs


def run_tests(target: CargoTarget, program: str) -> dict[str, bool]:
    """Whether each test passed. Those with #[ignore] are left out."""
    noted = os.fsdecode(Path(f"{program}.variables").read_bytes())
    env = dict(pair.split("=", 1) for pair in noted.split("\0") if "=" in pair) | NEVER_UPDATE
    folder = Path(target.package["manifest_path"]).parent

    seconds = float(os.environ.get("TEST_TIMEOUT_S", 0)) / 3  # so one that hangs hides no other

    def run(*arguments: str) -> tuple[int, str]:
        with tempfile.TemporaryFile() as output:  # a test's child may keep a pipe open
            argv = ["timeout", "--signal=KILL", f"{seconds}", program, *arguments]
            code = subprocess.call(
                argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            output.seek(0)
            return code, output.read().decode(errors="replace")

    listed = re.findall(r"(?m)^(.+): (test|bench(?:mark)?)$", run("--list")[1])
    # Status 0 is not enough: the tested code may have ended the process.
    summary = (
        rf"test result: ok\. (\d) passed; 0 failed; (\d) ignored; 0 measured; {len(listed) - 1} "
    )
    results = {}
    for test, kind in listed:
        if kind != "test" or (target.files and target.file_of(test) not in target.files):
            continue
        code, output = run("--exact", test, "--color=never")
        counts = re.findall(summary, output)[-1:]
        if code == 0 and counts == [("0", "1")]:
            continue
        results[test] = code == 0 and counts == [("1", "0")]
        if not results[test]:
            print(f"FAILED {target.name}::{test} (status {code})\n{output[-OUTPUT_SHOWN:]}")
    print(f"{target.name}: {sum(results.values())} of {len(results)} passed", flush=True)
    return results


def main(paths: list[str]) -> int:
    report = os.environ.pop("JUNIT_XML")
    touch_changed_files()
    by_package: dict[str, list[CargoTarget]] = {}
    for target in wanted_targets(paths):
        by_package.setdefault(target.package["id"], []).append(target)

    suite = ElementTree.Element("testsuite")
    for targets in by_package.values():
        programs = build(targets, feature_options(targets))
        for target in targets:
            results = {"(does not build)": False}
            if target.name in programs:
                results = run_tests(target, programs[target.name])
            for test, passed in results.items():
                case = ElementTree.SubElement(suite, "testcase", classname=target.name, name=test)
                if not passed:
                    ElementTree.SubElement(case, "failure")
    ElementTree.ElementTree(suite).write(report, "utf-8")
    return int(not by_package or suite.find("*/failure") is not None)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
