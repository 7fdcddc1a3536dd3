"""Before a run: nothing that an agent gets may hold an oracle's text or a key."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from armslength import trees
from armslength.audit import leaks
from armslength.audit.leaks import Secret
from armslength.errors import InputError, SetupError
from armslength.gateway.providers import Account
from armslength.oracles.scoring import AGENTS_STATE
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import Login, SandboxSpec
from armslength.storage import cache_entry, scratch_directory, write_atomically
from armslength.study.config import MEGABYTE, Limits
from armslength.study.model import Arm, Study, Task
from armslength.trees import Tree
from armslength.work.submission import Submission
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import signals_cancel
from armslength.workbench.workbench import Workbench

MAX_CANDIDATES = 200
# What an agent would load in every arm, the control too.
AMBIENT = (*(f'"$HOME"/{name}' for name in AGENTS_STATE), "/etc/claude-code", "/etc/codex")
# In a task's own image, these are its fixture.
AROUND = ("/CLAUDE.md", "/CLAUDE.local.md", "/AGENTS.md", "/.claude", "/.mcp.json", "/workspace/*")
SEARCH = """cat >/tmp/wanted
[ -s /tmp/wanted ] || exit 0
for top in /* /.[!.]*; do
  case $top in /proc|/sys|/dev) continue;; esac
  [ -h "$top" ] || find "$top" -type f -size -8192k ! -path /tmp/wanted \\
    -exec grep -IlZFf /tmp/wanted {} + 2>/dev/null
done
command -v grep find >/dev/null
"""


def _search(own: Login | None) -> str:
    paths = " ".join(AMBIENT if own else (*AMBIENT, *AROUND))
    return f"""for path in {paths}; do [ -e "$path" ] && printf '!%s\\0' "$path"; done\n{SEARCH}"""


def hidden_secrets(study: Study, task: Task, rehearsal: bool) -> tuple[Secret, ...]:
    """What shows a leak in a trial. A right fix, and a rehearsal's steps, never do."""
    config, store = task.config, study.trees
    is_offline = not (study.config.allow_hosts or config.allow_hosts)
    # Such an oracle may say just what any agent would, or what the image does.
    if task.oracle_kind in ("official", "bugs") or (
        is_offline and (config.commit or task.is_scored)
    ):
        return ()
    is_test = Submission(task.config, store[task.base], {}).is_test
    fixes = [store[fix] for fix in (task.solution, *task.wrong.values())]
    honest = [{p: e for p, e in fix.items() if rehearsal or not is_test(p)} for fix in fixes]
    return tuple(leaks.secrets_of(store[task.oracle], task.issue, *honest, *_given(study, task)))


def _given(study: Study, task: Task) -> list[Tree]:
    return [study.trees[tree] for tree in (task.base, task.image_files) if tree]


def _all_secrets(study: Study, task: Task) -> list[Secret]:
    store = study.trees
    oracle = {**store[task.solution], **store[task.oracle]}
    return leaks.secrets_of(oracle, task.issue, *_given(study, task))


def refuse_oracle_text(study: Study, tasks: Iterable[Task], arms: Collection[Arm]) -> None:
    store = study.trees
    for task in tasks:
        base, finder = store[task.base], leaks.SecretFinder(_all_secrets(study, task))
        found = leaks.copies_in_fixture(base, store[task.oracle], store[task.solution])
        # What a benchmark gives its agents, skills included, is for its authors to decide.
        if not task.config.benchmark:
            _refuse(task, ((f"benchmarks/{task.name}/base/{path}", name) for path, name in found))
        for arm in arms if task.config.benchmark else [arm.on(task.name) for arm in arms]:
            layer = {
                **trees.under(f"arms/{arm.name}/files", store[arm.files]),
                **trees.under(f"arms/{arm.name}/home", store[arm.home]),
                f"arms/{arm.name}/arm.toml": trees.Entry.of(
                    f"{arm.preamble}\n{arm.preflight}".encode()
                ),
            }
            _refuse(task, leaks.copies(finder, layer))


def _refuse(task: Task, found: Iterable[tuple[str, str]]) -> None:
    for place, name in found:
        raise InputError(
            f"{place} holds text of the oracle of {task.name} ({name}), "
            "so the agent could read the answer. Take it out."
        )


def refuse_keys(study: Study, accounts: Iterable[Account]) -> None:
    """Inputs go into sandboxes, and are stored with the results."""
    for account in accounts:
        for path, entry in trees.files(study.inputs).items():
            texts = (text.encode() for text in leaks.texts_of(entry))
            if any(secret in text for text in texts for secret in account.secrets):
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
    for image in {environment.image for environment in environments.values()}:
        if workbench.engine.is_custom(image):
            users = [task for task in tasks if environments[task.name].image == image]
            search = _search(environments[users[0].name].own_login)
            hidden = [(task.oracle, task.solution) for task in users]
            passed = cache_entry("screened", image, search, hidden)
            if not passed.exists():
                wanted = [(t, [] if t.config.benchmark else _all_secrets(study, t)) for t in users]
                _screen_image(workbench, image, environments[users[0].name].own_login, wanted)
                write_atomically(passed, "")


def _screen_image(
    workbench: Workbench, image: str, own: Login | None, wanted: list[tuple[Task, list[Secret]]]
) -> None:
    """Finds candidates by a few telling lines, and judges those as it would a layer's files."""
    clues = {clue for _, secrets in wanted for secret in secrets for clue in _clues(secret)}
    finders = [(task, leaks.SecretFinder(secrets)) for task, secrets in wanted]
    with (
        signals_cancel(workbench.cancel),
        scratch_directory() as scratch,
        workbench.engine.sandbox(
            SandboxSpec(image, Limits(), {}, own_login=own), workbench.cancel
        ) as sandbox,
    ):
        search = Command(
            ["sh", "-c", _search(own)], 1800, scratch / "found", stdin="\n".join(clues).encode()
        )
        if sandbox.exec(search).exit_code:
            raise SetupError(
                f"The image of {wanted[0][0].name} could not be searched for oracle text. "
                "Install find and grep in it."
            )
        for path in search.stdout.read_text(errors="replace").split("\0")[:-1][:MAX_CANDIDATES]:
            if path.startswith("!"):
                raise InputError(
                    f"The image of {wanted[0][0].name} has {path[1:]}, which would reach the agent "
                    "in every arm. Take it out of the image."
                )
            file = trees.files(sandbox.get(path, scratch / "file", 16 * MEGABYTE))
            for task, finder in finders:
                found = leaks.copies(finder, file)
                _refuse(task, ((f"{path} in the image", name) for _, name in found))


def _clues(secret: Secret) -> Iterator[str]:
    yield from secret.markers
    yield from (line for line in sorted(secret.lines, key=len)[-3:] if len(line) >= 16)
