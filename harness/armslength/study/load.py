"""Input files into a study. Every mistake that can be seen on disk is reported from here."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from armslength import trees
from armslength.errors import InputError
from armslength.study import fixtures
from armslength.study.config import ArmConfig, Exclusion, Receipt, StudyConfig, TaskConfig
from armslength.study.model import Arm, Checks, Study, Task, TreeStore
from armslength.study.parsing import Model, choices, decode, parse_toml
from armslength.trees import Entry, Tree

MAX_TEXT_BYTES = 1 << 20
TOOLS_FILE = re.compile(r"\.(git(keep|ignore|attributes)|keep|[_#].*|.*\.sw.)")  # git's, editors'


class Folder:
    """A directory of the inputs that knows its own path, for messages."""

    def __init__(self, path: str, tree: Tree) -> None:
        self.path, self.tree = path, tree
        self._children: dict[str, dict[str, Entry]] = defaultdict(dict)
        for inner, entry in tree.items():
            head, _, rest = inner.partition("/")
            if rest:
                self._children[head][rest] = entry

    def name(self, child: str) -> str:
        return posixpath.join(self.path, child)

    def _entry(self, child: str, kind: str) -> Entry | None:
        entry = self.tree.get(child)
        if entry and entry.kind == "link":
            raise InputError(
                f"{self.name(child)} is a symbolic link, and links are never followed. "
                f"Put a copy of the {kind} there."
            )
        if entry and entry.kind != kind:
            raise InputError(f"{self.name(child)} is a {entry.kind}. Make it a {kind}.")
        return entry

    def folder(self, child: str) -> "Folder":
        self._entry(child, "directory")
        return Folder(self.name(child), self._children.get(child, {}))

    def _visible(self) -> list[str]:
        return sorted(path for path in self.tree if "/" not in path and not path.startswith("."))

    def folders(self) -> dict[str, "Folder"]:
        names = [name for name in self._visible() if self.tree[name].kind != "file"]
        return {name: self.folder(name) for name in names}

    def read(self, child: str) -> bytes | None:
        entry = self._entry(child, "file")
        if entry and entry.size > MAX_TEXT_BYTES:
            raise InputError(f"{self.name(child)} is over the limit of 1 MB. Shorten it.")
        return entry.read() if entry else None

    def config(self, child: str, model: type[Model]) -> Model:
        return parse_toml(self.name(child), self.read(child) or b"", model)

    def allow_only(self, *known: str, remedy: str) -> None:
        """Refuse what would be ignored: a misplaced file means a study other than was meant."""
        for child in self._visible():
            if child not in known and not child.upper().startswith(("README", "LICEN", "NOTES")):
                raise InputError(
                    f"{self.name(child)} would be ignored. {remedy} {choices(child, known)}"
                )


def load_study(inputs: Tree) -> Study:
    root, store = Folder("", inputs), TreeStore()
    config = root.config("study.toml", StudyConfig)
    arm_folders = root.folder("arms").folders()
    for stray in {"AGENTS.md", "CLAUDE.md", ".claude", ".agents"} & root.folder("arms").tree.keys():
        raise InputError(f"arms/{stray} would be ignored. Move it under arms/NAME/files/.")
    if not arm_folders:
        raise InputError("arms/ has no arm. Add a folder, such as an empty arms/native/.")
    control = config.control or ("native" if "native" in arm_folders else min(arm_folders))
    if config.control is None and control != "native" and len(arm_folders) > 1:
        raise InputError(f"study.toml: 'control' is missing. {choices('', arm_folders)}")
    if control not in arm_folders:
        raise InputError(
            f"study.toml: 'control' is '{control}', but there is no arms/{control}/. "
            + choices(control, arm_folders)
        )
    names = sorted(arm_folders, key=lambda name: name != control)
    arms = {name: _load_arm(name, arm_folders, store) for name in names}
    present_names({name: arm.former_names for name, arm in arms.items()})
    oracles = root.folder("oracles")
    tasks = {
        name: _load_task(name, folder, oracles, store, inputs)
        for name, folder in root.folder("benchmarks").folders().items()
    }
    if not tasks:
        raise InputError("benchmarks/ has no task. Add benchmarks/NAME/ with issue.md and base/.")
    check_exclusions(config.exclude, tasks)
    for name, part in config.parts.items():
        for arm in {*part.arms_with, *part.arms_without} - arms.keys():
            raise InputError(f"study.toml: the part '{name}' names no arm '{arm}'. Put it back.")
    agent_files = store.add(root.folder("agent").tree)
    checks = Checks(config.checks, store.add(root.folder("checks").tree))
    return Study(config, control, arms, tasks, agent_files, inputs, store, checks)


def check_exclusions(exclusions: Sequence[Exclusion], tasks: Collection[str]) -> None:
    for name in filter(None, (exclusion.task for exclusion in exclusions)):
        if name not in tasks:
            known = choices(name, sorted(tasks))
            raise InputError(f"study.toml: 'exclude' names no task '{name}'. {known}")


def present_names(former_names: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """From each arm's former names, the arm that each of them means."""
    present: dict[str, str] = {}
    for arm, names in former_names.items():
        for name in names:
            if name in former_names or present.setdefault(name, arm) != arm:
                raise InputError(
                    f"arms/{arm}/arm.toml: 'former_names' has '{name}', which also means "
                    f"arms/{present.get(name, name)}. Take it out."
                )
    return present


def _load_arm(
    name: str, folders: dict[str, Folder], store: TreeStore, heirs: tuple[str, ...] = ()
) -> Arm:
    folder = folders[name]
    remedy = "Move it under files/ to lay it over the repository."
    folder.allow_only("arm.toml", "files", "home", remedy=remedy)
    for misplaced in folder.tree:
        if misplaced.startswith(".") and not TOOLS_FILE.fullmatch(misplaced):
            raise InputError(f"{folder.name(misplaced)} would be ignored. {remedy}")
    config, where = folder.config("arm.toml", ArmConfig), folder.name("arm.toml")
    parent = Arm("", "", "", "", (), store.add({}), store.add({}))
    if config.extends:
        if config.extends not in folders:
            raise InputError(
                f"{where}: 'extends' is '{config.extends}', which is no arm. "
                + choices(config.extends, folders)
            )
        if config.extends in (name, *heirs):
            raise InputError(f"{where}: 'extends' leads back to this arm. Break the circle.")
        parent = _load_arm(config.extends, folders, store, (name, *heirs))
    files = trees.overlay(store[parent.files], _layer(folder.folder("files")))
    home = trees.overlay(store[parent.home], _layer(folder.folder("home")))
    for receipt in config.receipts:
        _check_schema(where, receipt, Folder(folder.name("files"), files))
    given = config.model_fields_set
    return Arm(
        name=name,
        description=config.description,
        preamble=config.preamble if "preamble" in given else parent.preamble,
        preflight=config.preflight if "preflight" in given else parent.preflight,
        receipts=(*parent.receipts, *config.receipts),
        files=store.add(files),
        home=store.add(home),
        accept_cuts=(*parent.accept_cuts, *config.accept_cuts),
        setup=config.setup,
        former_names=tuple(config.former_names),
        invoke=config.invoke if "invoke" in given else parent.invoke,
    )


def _layer(folder: Folder) -> Tree:
    for path, entry in folder.tree.items():
        if entry.kind == "link":
            if trees.link_target(path, entry).split("/")[0] in ("", ".."):
                raise InputError(
                    f"{folder.name(path)} links out of the arm, so the agent would find nothing "
                    "there. Put a copy in its place."
                )
    return folder.tree


def _check_schema(where: str, receipt: Receipt, files: Folder) -> None:
    if receipt.schema_path is None:
        return
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    name = files.name(receipt.schema_path)
    if (content := files.read(receipt.schema_path)) is None:
        raise InputError(f"{where}: 'receipts.schema' names {name}, which is missing. Add it.")
    try:
        schema = json.loads(decode(name, content))
        if not isinstance(schema, dict):
            raise SchemaError("it is not an object")
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except (json.JSONDecodeError, SchemaError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name}: not a valid JSON Schema: {cause}. Correct it.") from None


def fixture_of(config: TaskConfig, task: Folder, inputs: Tree) -> Tree:
    own = task.folder("base").tree
    return trees.overlay(fixtures.unpack(config.fixture, inputs), own) if config.fixture else own


def _load_task(name: str, folder: Folder, oracles: Folder, store: TreeStore, inputs: Tree) -> Task:
    config = folder.config("task.toml", TaskConfig)
    issue = decode(folder.name("issue.md"), folder.read("issue.md") or b"")
    if not issue.strip():
        raise InputError(f"{folder.name('issue.md')} is missing or empty. Write the prompt there.")
    if not ("base" in folder.tree or config.judged or config.fixture):
        raise InputError(f"{folder.name('base')}/ is missing. Put the task's project there.")
    if len(base := fixture_of(config, folder, inputs)) > trees.MAX_ENTRIES // 2:
        raise InputError(
            f"{folder.path} has over {trees.MAX_ENTRIES // 2:,} files and folders. "
            "Move its dependencies into an image."
        )
    folder.allow_only(
        "task.toml", "issue.md", "base", "services", remedy="The project goes under base/."
    )
    oracle, script = oracles.folder(name), f"{name}.py"
    has_script, tests = oracles.read(script) is not None, oracle.folder("tests").tree
    hidden = {**(trees.under("tests", tests) if tests else {}), **oracle.folder("files").tree}
    if config.judged and (oracle.tree or has_script):
        raise InputError(
            f"{folder.name('task.toml')}: 'judged' is for a task with no oracle, and "
            f"{oracles.name(name)} is one. Remove either: any run can be judged."
        )
    if not config.judged and bool(trees.files(hidden)) == has_script:
        raise InputError(
            f"{folder.path} has {'two oracles' if has_script else 'no oracle'}. Give it either "
            f"hidden tests in {oracle.name('tests')}/ or a script at {oracles.name(script)}."
            + " Or set judged = true in task.toml."
            * (not has_script)
        )
    oracle.allow_only("tests", "files", "solution", "wrong", remedy="Move it into a folder.")
    solution = oracle.folder("solution").tree
    if not (trees.files(solution) or config.removes or config.no_change or config.judged):
        raise InputError(
            f"{oracle.name('solution')}/ is missing or empty. Put the files of a correct fix "
            "there: they show which tests must pass."
        )
    services, wrong = folder.folder("services"), oracle.folder("wrong")
    names = [service.name for service in config.services]
    services.allow_only(*names, remedy="Declare it under [[services]] in task.toml.")
    wrong.allow_only(*wrong.folders(), remedy="Each wrong solution is a folder of its own.")
    return Task(
        name=name,
        config=config,
        issue=issue,
        base=store.add(base),
        service_files={service: store.add(services.folder(service).tree) for service in names},
        oracle=store.add({script: oracles.tree[script]} if has_script else hidden),
        script=script if has_script else None,
        solution=store.add(solution),
        wrong={label: store.add(fix.tree) for label, fix in wrong.folders().items()},
    )
