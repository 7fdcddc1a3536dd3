"""Before a run: nothing that an agent gets may hold an oracle's text or a key."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from armslength import trees
from armslength.agents import all_places
from armslength.audit import leaks
from armslength.audit.leaks import Secret
from armslength.errors import InputError, SetupError
from armslength.gateway.providers import Account
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import Login, SandboxSpec
from armslength.sandbox.toolchains import CustomImage
from armslength.storage import cache_entry, scratch_directory, write_atomically
from armslength.study.config import MEGABYTE, Limits
from armslength.study.model import Arm, Study, Task
from armslength.study.written import harness_digest
from armslength.trees import Entry, Tree
from armslength.work.submission import Submission
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import signals_cancel
from armslength.workbench.workbench import Workbench

MAX_CANDIDATES = 200
MAX_CANDIDATE_BYTES = 16 * MEGABYTE
SEARCH_TIMEOUT_S = 1800
LINES_SEARCHED = 3  # the longest, of each of an oracle's files
MIN_LINE_LENGTH = 16
SEARCH = """cat >/tmp/wanted
[ -s /tmp/wanted ] || exit 0
[ -z "$1" ] || { find "$1" -cnewer "$1" >/dev/null 2>&1 && set -- -cnewer "$1"; } || set --
for top in /* /.[!.]*; do
  case $top in /proc|/sys|/dev) continue;; esac
  [ -h "$top" ] || find "$top" -type f ${1:+"$@"} -size -8192k ! -path /tmp/wanted \\
    -exec grep -IlZFf /tmp/wanted {} + 2>/dev/null
done
command -v grep find >/dev/null
"""


def hidden_secrets(study: Study, task: Task, rehearsal: bool) -> tuple[Secret, ...]:
    """What shows a leak in a trial. A right fix, and a rehearsal's steps, never do."""
    is_online = bool(study.config.allow_hosts or task.config.allow_hosts)
    if task.rules.leak_check == "never" or (task.rules.leak_check == "if_online" and not is_online):
        return ()
    store = study.trees
    is_test = Submission(task.config, store[task.base], {}).is_test
    honest = []
    for tree_hash in (task.solution, *task.wrong.values()):
        fix = store[tree_hash]
        if not rehearsal:  # a rehearsal applies the whole fix, with any tests in it
            fix = {path: entry for path, entry in fix.items() if not is_test(path)}
        honest.append(fix)
    return tuple(leaks.secrets_of(store[task.oracle], task.issue, *honest, *_given(study, task)))


def _given(study: Study, task: Task) -> list[Tree]:
    return [study.trees[tree] for tree in (task.base, task.image_files) if tree]


def _all_secrets(study: Study, task: Task) -> list[Secret]:
    """Of the oracle and of the reference solution."""
    oracle = {**study.trees[task.solution], **study.trees[task.oracle]}
    return leaks.secrets_of(oracle, task.issue, *_given(study, task))


def refuse_oracle_text(study: Study, tasks: Iterable[Task], arms: Collection[Arm]) -> None:
    """It reads each fixture twice, so a pass is remembered."""
    for task in tasks:
        texts = [(arm.files, arm.home, arm.by_task, arm.preamble, arm.preflight) for arm in arms]
        passed = cache_entry("texts-screened", harness_digest(), task, texts)
        if not passed.exists():
            _screen_texts(study, task, arms)
            write_atomically(passed, "")


def _screen_texts(study: Study, task: Task, arms: Collection[Arm]) -> None:
    store = study.trees
    if task.rules.screens_own_files:
        base = store[task.base]
        for path, name in leaks.copies_in_fixture(base, store[task.oracle], store[task.solution]):
            raise _leak_error(task, f"benchmarks/{task.name}/base/{path}", name)
    finder = leaks.SecretFinder(_all_secrets(study, task))
    for arm in arms:
        screened = arm.on(task.name) if task.rules.screens_own_files else arm
        for path, name in leaks.copies(finder, _layer_files(study, screened)):
            raise _leak_error(task, path, name)


def _layer_files(study: Study, arm: Arm) -> Tree:
    """All that the arm gives an agent, under the paths where the user wrote it."""
    return {
        **trees.under(f"arms/{arm.name}/files", study.trees[arm.files]),
        **trees.under(f"arms/{arm.name}/home", study.trees[arm.home]),
        f"arms/{arm.name}/arm.toml": Entry.of(f"{arm.preamble}\n{arm.preflight}".encode()),
    }


def _leak_error(task: Task, place: str, oracle_file: str) -> InputError:
    return InputError(
        f"{place} holds text of the oracle of {task.name} ({oracle_file}), "
        "so the agent could read the answer. Take it out."
    )


def refuse_keys(study: Study, accounts: Iterable[Account]) -> None:
    """Inputs go into sandboxes, and are stored with the results."""
    for account in accounts:
        for path, entry in trees.files(study.inputs).items():
            for text in leaks.texts_of(entry):
                content = text.encode()
                if any(secret in content for secret in account.secrets):
                    raise InputError(
                        f"{path} holds the key in {account.variable}. Take it out: "
                        "the gateway adds the key, and agents get a token."
                    )


def screen_images(
    workbench: Workbench,
    study: Study,
    tasks: Sequence[Task],
    environments: Mapping[str, Environment],
) -> None:
    """Refuse a user's image that holds an oracle's text, or a layer that every arm would get."""
    tasks_by_image = defaultdict(list)
    for task in tasks:
        for image in environments[task.name].custom_images:
            tasks_by_image[image].append(task)
    for image, users in tasks_by_image.items():
        login = environments[users[0].name].own_login
        hidden = [(task.oracle, task.solution) for task in users]
        argv = ["sh", "-c", _search_script(image, login), "sh", image.added_after]
        passed = cache_entry("screened", image.name, argv, hidden)
        if not passed.exists():
            spec = SandboxSpec(image.name, Limits(), {}, own_login=login)
            _screen_image(workbench, study, users, spec, argv)
            write_atomically(passed, "")


def _search_script(image: CustomImage, own_login: Login | None) -> str:
    """It prints each file with a line from its input, and after a `!` each path of a layer."""
    places = all_places()
    # What an agent would load in every arm, the control too.
    loaded = [f'"$HOME"/{name}' for name in places.in_home]
    loaded += places.system_paths
    if not own_login:  # in a task's own image, these are its fixture
        loaded += places.above_the_project
    if not (own_login or image.added_after):  # 'setup' may install there
        loaded.append("/workspace/*")
    paths = " ".join(loaded)
    return f"""for path in {paths}; do [ -e "$path" ] && printf '!%s\\0' "$path"; done\n{SEARCH}"""


def _screen_image(
    workbench: Workbench, study: Study, tasks: list[Task], spec: SandboxSpec, argv: list[str]
) -> None:
    """Finds candidates by a few telling lines, and judges those as it would a layer's files."""
    clues = set()
    finders = []
    for task in tasks:
        if task.rules.screens_own_files:
            secrets = _all_secrets(study, task)
            clues |= _clues(secrets)
            finders.append((task, leaks.SecretFinder(secrets)))
    with (
        signals_cancel(workbench.cancel),
        scratch_directory() as scratch,
        workbench.engine.sandbox(spec, workbench.cancel) as sandbox,
    ):
        found = scratch / "found"
        search = Command(argv, SEARCH_TIMEOUT_S, found, stdin="\n".join(clues).encode())
        if sandbox.exec(search).exit_code:
            raise SetupError(
                f"The image of {tasks[0].name} could not be searched for oracle text. "
                "Install find and grep in it."
            )
        paths = found.read_text(errors="replace").split("\0")[:-1]
        for path in paths[:MAX_CANDIDATES]:
            if path.startswith("!"):
                raise InputError(
                    f"The image of {tasks[0].name} has {path[1:]}, which would reach the agent "
                    "in every arm. Take it out of the image."
                )
            file = trees.files(sandbox.get(path, scratch / "file", MAX_CANDIDATE_BYTES))
            for task, finder in finders:
                for _, name in leaks.copies(finder, file):
                    raise _leak_error(task, f"{path} in the image", name)


def _clues(secrets: Iterable[Secret]) -> set[str]:
    clues: set[str] = set()
    for secret in secrets:
        clues.update(secret.markers)
        longest = sorted(secret.lines, key=len)[-LINES_SEARCHED:]
        clues.update(line for line in longest if len(line) >= MIN_LINE_LENGTH)
    return clues
