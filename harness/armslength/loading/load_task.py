"""One task and its oracle, from their folders."""

from collections.abc import Mapping
from dataclasses import replace

from armslength import trees
from armslength.errors import InputError
from armslength.oracles.kinds import ORACLES
from armslength.oracles.oracle import Oracle, TaskSource
from armslength.study import fixtures
from armslength.study.config import TaskConfig
from armslength.study.input_folder import Folder
from armslength.study.model import NO_ORACLE, GradingRules, Task, TreeHash, TreeStore
from armslength.study.parsing import decode
from armslength.study.task_files import (
    SOLUTION_SCRIPT,
    VERIFIER_SCRIPT,
    fixture_of,
    with_unix_script,
)
from armslength.trees import Tree

TASK_ENTRIES = ("task.toml", "issue.md", "base", "services", "image")
MAX_FIXTURE_ENTRIES = trees.MAX_ENTRIES // 2


def load_task(name: str, folder: Folder, oracles: Folder, store: TreeStore, inputs: Tree) -> Task:
    config = folder.config("task.toml", TaskConfig)
    issue = decode(folder.name("issue.md"), folder.read("issue.md") or b"")
    if not issue.strip():
        raise InputError(f"{folder.name('issue.md')} is missing or empty. Write the prompt there.")
    source = TaskSource(
        name=name,
        config=config,
        folder=folder,
        all_oracles=oracles,
        oracle=oracles.folder(name),
        services=_services(config, folder.folder("services"), inputs),
    )
    kind, hidden = _find_oracle(source)
    _check_oracle_folder(source, ORACLES[kind])
    base = _fixture(source, ORACLES[kind], inputs)
    folder.allow_only(*TASK_ENTRIES, remedy="The project goes under base/.")
    solution = _solution(source)
    wrong = _each_folder(source.oracle.folder("wrong"))
    suites = _each_folder(source.oracle.folder("suites"))
    if config.container:
        if solution:
            _require_solution_script(source.oracle, "solution")
        for label in wrong:
            _require_solution_script(source.oracle, f"wrong/{label}")
    image = _image_files(source)
    return Task(
        name=name,
        config=config,
        issue=issue,
        base=store.add(base),
        service_files={service: store.add(files) for service, files in source.services.items()},
        image_files=store.add(image) if image else None,
        oracle_kind=kind,
        oracle=store.add(hidden),
        solution=store.add(solution),
        wrong={label: store.add(fix) for label, fix in wrong.items()},
        suites={label: store.add(suite) for label, suite in suites.items()},
        rules=_grading_rules(config, ORACLES[kind]),
        installed=_installed_project(source, base, store, inputs),
    )


def _installed_project(
    source: TaskSource, base: Tree, store: TreeStore, inputs: Tree
) -> TreeHash | None:
    config = source.config
    if not config.install:
        return None
    if config.container or config.python:
        raise InputError(
            f"{source.folder.name('task.toml')}: [install] cannot be used with [container] or "
            "[python]. Remove one of them."
        )
    return store.add(fixtures.unpack(config.install.tree, inputs) if config.install.tree else base)


def _grading_rules(config: TaskConfig, oracle: type[Oracle]) -> GradingRules:
    """The one place where a task's origin changes how it is validated, graded or audited."""
    rules = oracle.rules(config)
    if config.commit:  # a real project's tests, which nobody is going to correct
        rules = replace(
            rules,
            test_ids_vary=True,
            excuses_old_tests=True,
            stops_at_first_problem=True,
            # A command of the task's own might answer from a cache of results.
            repeats_in_place=bool(config.install) and not config.test_command,
            checks_other_tests=bool(config.test_paths) and config.check_other_tests,
        )
        if rules.leak_check == "always":  # its tests may say just what any agent would
            rules = replace(rules, leak_check="if_online")
    if config.benchmark:  # what it gives its agents, skills included, is for its authors to decide
        rules = replace(rules, screens_own_files=False)
    return rules


def _find_oracle(source: TaskSource) -> tuple[str, Tree]:
    """Its kind and its files."""
    found = []
    for kind, oracle in ORACLES.items():
        files = oracle.find(source)
        if trees.files(files):
            found.append((kind, files))
    if source.config.judged:
        if found or source.oracle.tree:
            raise InputError(
                f"{source.settings_path}: 'judged' is for a task with no oracle, but "
                f"{source.oracle.path} is one. Remove either: any run can be judged."
            )
        return NO_ORACLE, {}
    if not found:
        script = source.all_oracles.name(f"{source.name}.py")
        raise InputError(
            f"{source.folder.path} has no oracle. Give it either hidden tests in "
            f"{source.oracle.name('tests')}/ or a script at {script}. "
            "Or set judged = true in task.toml."
        )
    if len(found) > 1:
        raise InputError(
            f"{source.folder.path} has two oracles ({found[0][0]} and {found[1][0]}). "
            f"Remove one from {source.all_oracles.path}/."
        )
    return found[0]


def _check_oracle_folder(source: TaskSource, oracle: type[Oracle]) -> None:
    known = ["solution", "wrong"]
    for any_oracle in ORACLES.values():  # those of other kinds are empty, and do no harm
        known += any_oracle.entries
    if oracle.accepts_suites:
        known.append("suites")
    source.oracle.allow_only(*known, remedy="Move it into a folder.")
    if source.config.container and not oracle.grades_containers:
        raise InputError(
            f"{source.settings_path}: a [container] task needs "
            f"{source.oracle.name('verifier')}/{VERIFIER_SCRIPT}. Add that, or remove the table."
        )


def _fixture(source: TaskSource, oracle: type[Oracle], inputs: Tree) -> Tree:
    folder = source.folder
    if oracle.needs_fixture and not ("base" in folder.tree or source.config.fixture):
        raise InputError(f"{folder.name('base')}/ is missing. Put the task's project there.")
    base = fixture_of(source.config, folder, inputs)
    if len(base) > MAX_FIXTURE_ENTRIES:
        raise InputError(
            f"{folder.path} has over {MAX_FIXTURE_ENTRIES:,} files and folders. "
            "Move its dependencies into an image."
        )
    return base


def _solution(source: TaskSource) -> Tree:
    config = source.config
    solution = source.oracle.folder("solution").tree
    # Some benchmarks keep their answers to themselves.
    may_be_empty = config.removes or config.no_change or config.judged or config.benchmark
    if not (trees.files(solution) or may_be_empty):
        raise InputError(
            f"{source.oracle.name('solution')}/ is missing or empty. Put the files of a correct "
            "fix there: they show which tests must pass."
        )
    if config.container:
        return with_unix_script(solution, SOLUTION_SCRIPT)
    return solution


def _require_solution_script(oracle: Folder, path: str) -> None:
    if f"{path}/{SOLUTION_SCRIPT}" not in oracle.tree:
        raise InputError(
            f"{oracle.name(path)}/{SOLUTION_SCRIPT} is missing. In a [container] task, a solution "
            "is a script of that name. Add it."
        )


def _each_folder(folder: Folder) -> dict[str, Tree]:
    folder.allow_only(*folder.folders(), remedy="Each one is a folder of its own.")
    return {label: own.tree for label, own in folder.folders().items()}


def _services(config: TaskConfig, folder: Folder, inputs: Tree) -> Mapping[str, Tree]:
    """Each one's files: those that the study shares, and the task's own over them."""
    names = [service.name for service in config.services]
    folder.allow_only(*names, remedy="Declare it under [[services]] in task.toml.")
    if not names:
        return {}
    shared = Folder("", inputs).folder("services")
    files = {}
    for service in config.services:
        name = service.name
        files[name] = trees.overlay(shared.folder(name).tree, folder.folder(name).tree)
        if service.builds:
            _require_dockerfile(Folder(folder.name(name), files[name]))
    return files


def _image_files(source: TaskSource) -> Tree:
    image = source.folder.folder("image")
    if image.tree:
        _require_dockerfile(image)
        if source.config.image:
            raise InputError(f"{source.folder.path} has both 'image' and image/. Remove one.")
    return image.tree


def _require_dockerfile(folder: Folder) -> None:
    if "Dockerfile" not in folder.tree:
        raise InputError(f"{folder.name('Dockerfile')} is missing. Add it.")
