"""One task and its oracle, from their folders."""

import codecs
from collections.abc import Mapping

from armslength import trees
from armslength.errors import InputError
from armslength.study import fixtures
from armslength.study.bugs import read_bugs
from armslength.study.config import TaskConfig
from armslength.study.input_folder import Folder
from armslength.study.model import OracleKind, Task, TreeStore
from armslength.study.parsing import decode
from armslength.trees import Tree

BUGS = "bugs.toml"
VERIFIER_START = "test.sh"
SOLVE = "solve.sh"


def fixture_of(config: TaskConfig, task: Folder, inputs: Tree) -> Tree:
    own = task.folder("base").tree
    return trees.overlay(fixtures.unpack(config.fixture, inputs), own) if config.fixture else own


def load_task(name: str, folder: Folder, oracles: Folder, store: TreeStore, inputs: Tree) -> Task:
    config = folder.config("task.toml", TaskConfig)
    oracle = oracles.folder(name)
    issue = decode(folder.name("issue.md"), folder.read("issue.md") or b"")
    if not issue.strip():
        raise InputError(f"{folder.name('issue.md')} is missing or empty. Write the prompt there.")
    kind, hidden = _oracle(name, config, folder, oracles)
    is_tested = kind in ("tests", "script") and not config.judged
    if is_tested and not ("base" in folder.tree or config.fixture):
        raise InputError(f"{folder.name('base')}/ is missing. Put the task's project there.")
    if len(base := fixture_of(config, folder, inputs)) > trees.MAX_ENTRIES // 2:
        raise InputError(
            f"{folder.path} has over {trees.MAX_ENTRIES // 2:,} files and folders. "
            "Move its dependencies into an image."
        )
    known = ("task.toml", "issue.md", "base", "services", "image")
    folder.allow_only(*known, remedy="The project goes under base/.")
    solution = _runnable(oracle.folder("solution").tree, SOLVE * bool(config.container))
    # Some benchmarks keep their answers to themselves.
    needs_none = config.removes or config.no_change or config.judged or config.benchmark
    if not (trees.files(solution) or needs_none):
        raise InputError(
            f"{oracle.name('solution')}/ is missing or empty. Put the files of a correct fix "
            "there: they show which tests must pass."
        )
    wrong, suites = (_each_folder(oracle.folder(each)) for each in ("wrong", "suites"))
    if config.container:
        for path in (["solution"] if solution else []) + [f"wrong/{label}" for label in wrong]:
            if f"{path}/{SOLVE}" not in oracle.tree:
                raise InputError(
                    f"{oracle.name(path)}/{SOLVE} is missing. In a [container] task, a solution "
                    "is a script of that name. Add it."
                )
    services = _services(config, folder.folder("services"), inputs)
    if kind == "bugs":
        read_bugs(oracle.name(BUGS), oracle.read(BUGS) or b"", services)
    image = _image_files(folder.folder("image"))
    if image and config.image:
        raise InputError(f"{folder.path} has both 'image' and image/. Remove one.")
    return Task(
        name=name,
        config=config,
        issue=issue,
        base=store.add(base),
        service_files={service: store.add(files) for service, files in services.items()},
        image_files=store.add(image) if image else None,
        oracle_kind=kind,
        oracle=store.add(hidden),
        solution=store.add(solution),
        wrong={label: store.add(fix) for label, fix in wrong.items()},
        suites={label: store.add(suite) for label, suite in suites.items()},
    )


def _oracle(
    name: str, config: TaskConfig, task: Folder, oracles: Folder
) -> tuple[OracleKind, Tree]:
    oracle = oracles.folder(name)
    script = f"{name}.py"
    settings = task.name("task.toml")
    tests = oracle.folder("tests").tree
    possible: dict[OracleKind, Tree] = {
        "tests": {**(trees.under("tests", tests) if tests else {}), **oracle.folder("files").tree},
        "script": {} if oracles.read(script) is None else {script: oracles.tree[script]},
        "verifier": _runnable(oracle.folder("verifier").tree, VERIFIER_START),
        "official": oracle.folder("official").tree,
        "bugs": {} if oracle.read(BUGS) is None else {BUGS: oracle.tree[BUGS]},
    }
    kinds = [kind for kind, files in possible.items() if trees.files(files)]
    if config.judged and (oracle.tree or kinds):
        raise InputError(
            f"{settings}: 'judged' is for a task with no oracle, and "
            f"{oracles.name(name)} is one. Remove either: any run can be judged."
        )
    if len(kinds) != (not config.judged):
        found = f"two oracles ({kinds[0]} and {kinds[1]})" if kinds else "no oracle"
        raise InputError(
            f"{task.path} has {found}. Give it either "
            f"hidden tests in {oracle.name('tests')}/ or a script at {oracles.name(script)}."
            + (" Or set judged = true in task.toml." if not kinds else "")
        )
    kind = kinds[0] if kinds else "tests"
    own = ("tests", "files", "verifier", "official", BUGS, *(["suites"] if kind == "bugs" else []))
    oracle.allow_only(*own, "solution", "wrong", remedy="Move it into a folder.")
    if kind == "verifier" and VERIFIER_START not in possible[kind]:
        raise InputError(f"{oracle.name('verifier')}/{VERIFIER_START} is missing. Add it.")
    if (kind == "official") != bool(config.judge) or (config.judge and not config.container):
        raise InputError(
            f"{settings}: 'judge', [container] and {oracle.name('official')}/ go together. "
            "Import the task again."
        )
    if config.container and kind not in ("verifier", "official"):
        raise InputError(
            f"{settings}: a [container] task needs {oracle.name('verifier')}/{VERIFIER_START}. "
            "Add that, or remove the table."
        )
    return kind, possible[kind]


def _runnable(files: Tree, script: str) -> Tree:
    """A shell cannot read a script as Windows saves it."""
    if script not in files or files[script].kind != "file":
        return files
    content = files[script].read().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return {**files, script: trees.Entry.of(content, files[script].mode)}


def _each_folder(folder: Folder) -> dict[str, Tree]:
    folder.allow_only(*folder.folders(), remedy="Each one is a folder of its own.")
    return {label: own.tree for label, own in folder.folders().items()}


def _services(config: TaskConfig, folder: Folder, inputs: Tree) -> Mapping[str, Tree]:
    names = [service.name for service in config.services]
    folder.allow_only(*names, remedy="Declare it under [[services]] in task.toml.")
    shared = Folder("", inputs if names else {}).folder("services")
    files = {n: trees.overlay(shared.folder(n).tree, folder.folder(n).tree) for n in names}
    for service in config.services:
        if service.builds:
            _image_files(Folder(folder.name(service.name), files[service.name]), is_needed=True)
    return files


def _image_files(folder: Folder, is_needed: bool = False) -> Tree:
    if (folder.tree or is_needed) and "Dockerfile" not in folder.tree:
        raise InputError(f"{folder.name('Dockerfile')} is missing. Add it.")
    return folder.tree
