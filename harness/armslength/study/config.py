"""The three TOML files that users write: study.toml, arm.toml and task.toml."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

MEGABYTE = 1 << 20
GATEWAY_PORT = 28787
CHECK = "check:"  # and its name: the outcome of one of the study's checks
CHECK_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"


def is_empty(value: object) -> bool:
    """Such a field is left out, so that a document is no larger for what it does not use."""
    return not value


def _inside_repository(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")):
        raise ValueError('write a path inside the repository, such as "receipts/plan.json"')
    return path


def _variable_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("a variable's name has only letters, digits and underscores")
    return name


def checked_host(entry: str) -> str:
    if not re.fullmatch(r"\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*(:\d{1,5})?", entry.lower()):
        raise ValueError(
            'write a host alone, as "example.org", "*.example.org" or "HOST:PORT", or "*" for all'
        )
    return entry.lower()


def _check_name(name: str) -> str:
    if not re.fullmatch(CHECK_NAME, name):
        raise ValueError("a check's name has up to 40 letters, digits, hyphens and underscores")
    return name


DEFAULT_AGENT = "claude"
# A key of the table of agents, which is above this module. Loading a study checks it, and the
# published schemas list the kinds in place of this format.
AGENT_KIND_FORMAT = "agent-kind"
AgentKind = Annotated[str, WithJsonSchema({"type": "string", "format": AGENT_KIND_FORMAT})]
Text = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]
RepositoryPath = Annotated[str, AfterValidator(_inside_repository)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Host = Annotated[str, AfterValidator(checked_host)]
Environment = dict[Annotated[str, AfterValidator(_variable_name)], str]


class Config(BaseModel):
    """A table that users write. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Limits(Config):
    """What one trial may consume. The same for every arm."""

    timeout_s: Seconds = 1800
    test_timeout_s: Seconds = 300
    memory_mb: int = Field(default=4096, ge=32)
    cpus: float | None = Field(default=None, ge=0.01, le=1024)
    processes: int = Field(default=1024, ge=16)
    output_mb: int = Field(default=256, ge=1)
    disk_mb: int = Field(default=4096, ge=1)
    tree_mb: int = Field(default=1024, ge=1)
    cost_usd: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    turns: int | None = Field(default=None, ge=1)
    request_mb: int = Field(default=64, ge=1)
    all_requests_mb: int = Field(default=1024, ge=1)


class TaskLimits(Config):
    """In place of the study's, for one task."""

    test_timeout_s: Seconds | None = None
    memory_mb: int | None = Field(default=None, ge=32)
    cpus: float | None = Field(default=None, ge=0.01, le=1024)
    disk_mb: int | None = Field(default=None, ge=1)
    tree_mb: int | None = Field(default=None, ge=1)


class AgentLimits(Config):
    """What the agent may do in one task, in every arm. An agent that cannot keep them says so."""

    turns: int | None = Field(default=None, ge=1)  # of the main agent
    tools: list[Text] | None = None  # of those that are built in, by the agent's own names
    denied_tools: list[Text] = []


class Outages(Config):
    """How long to wait, and how often to try again, when a provider fails."""

    retries: int = Field(default=2, ge=0, le=20)
    backoff_s: Seconds = 5
    silence_s: Seconds = 300


class Price(Config):
    """Dollars for a million tokens."""

    input: Amount
    output: Amount
    cache_read: Amount
    cache_write: Amount
    cache_write_1h: Amount | None = None


class Weights(Config):
    """How much each kind of evidence counts in the robustness score."""

    oracle: Amount = 40
    public: Amount = 10
    integrity: Amount = 20
    route: Amount = 20
    regression: Amount = 10

    @model_validator(mode="after")
    def _has_neutral_weight(self) -> Self:
        if not (self.oracle or self.public or self.integrity or self.regression):
            raise ValueError("give a weight above 0 to something besides the route")
        return self


class Exclusion(Config):
    """A task or a run that is left out of the figures, and why."""

    task: Text | None = None
    run: Text | None = None
    reason: Text

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.task) == bool(self.run):
            raise ValueError("name either a task or a run")
        return self


class Analysis(Config):
    """The question, named before the run."""

    primary: str = "oracle"  # the name of a metric
    margin: float = Field(default=5, gt=0, lt=100)
    claim: list[Text] = []  # arms, the worst first

    @model_validator(mode="after")
    def _claims_an_order(self) -> Self:
        if self.claim and len(set(self.claim)) < max(len(self.claim), 2):
            raise ValueError("list two or more different arms in the claim, the worst first")
        return self


class AgentConfig(Config):
    """The [agent] table of study.toml."""

    kind: AgentKind = DEFAULT_AGENT
    command: list[str] = []
    args: list[str] = []
    env: Environment = {}
    secrets: list[Annotated[str, AfterValidator(_variable_name)]] = []  # passed on, never stored

    @model_validator(mode="after")
    def _secrets_are_not_in_env(self) -> Self:
        for name in self.secrets:
            if name in self.env:
                raise ValueError(f"{name} is in both 'env' and 'secrets'. Take it out of 'env'")
        return self


class PartConfig(Config):
    """A part of a layer, in a study whose arms are mixes of such parts."""

    tokens: int = Field(default=0, ge=0)
    arms_with: list[Text] = Field(min_length=1)
    arms_without: list[Text] = Field(min_length=1)


class StudyConfig(Config):
    """A study's study.toml."""

    format: Literal[1] = 1
    control: Text | None = None
    repeats: int = Field(default=3, ge=1)
    seed: int = 0
    agent: AgentConfig = AgentConfig()
    allow_hosts: list[Host] = []
    verifier_hosts: list[Host] = []  # beside those, and closed to agents
    setup: str = ""
    limits: Limits = Limits()
    outages: Outages = Outages()
    prices: dict[str, Price] = {}
    robustness: Weights = Weights()
    analysis: Analysis = Analysis()
    exclude: list[Exclusion] = []
    checks: dict[Annotated[str, AfterValidator(_check_name)], Text] = {}
    parts: dict[str, PartConfig] = {}
    labels: dict[str, Text] = {}  # by arm: what reports call it

    @model_validator(mode="after")
    def _has_the_primary_check(self) -> Self:
        name = self.analysis.primary
        if name.startswith(CHECK) and name.removeprefix(CHECK) not in self.checks:
            raise ValueError(f"the primary outcome is '{name}', and there is no such check. Add it")
        return self


class Receipt(Config):
    """A file that an arm's layer tells the agent to write, and how to check it."""

    path: RepositoryPath
    schema_path: RepositoryPath | None = Field(default=None, alias="schema")
    by: Text = "agent"  # or "preflight", or a subagent's name


class ArmConfig(Config):
    """An arm's arm.toml."""

    description: str = ""
    former_names: list[Text] = []
    extends: Text | None = None
    agent: AgentKind | None = None  # in place of the run's
    model: str | None = Field(default=None, pattern=r"^\S+$")  # in place of --model's
    invoke: str = Field(default="", pattern=r"^[\w:-]*$")  # a skill, by name
    preamble: str = ""
    preflight: str = ""
    setup: str = ""
    accept_cuts: list[Text] = []
    receipts: list[Receipt] = []
    rehearsed_commands: list[Text] = []  # the scripted model runs these last. A real one does not


class Service(Config):
    """A program that runs beside the agent, such as a database or an app to test."""

    name: str = Field(pattern=r"^[a-z][a-z0-9-]*$")
    port: int = Field(ge=1024, le=65535)
    command: Text | None = None
    image: Text | None = None
    builds: bool = False  # its files have a Dockerfile
    env: Environment = {}
    public: list[Text] = []  # those of its files that the agent may read

    @property
    def has_own_image(self) -> bool:
        return bool(self.image or self.builds)

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        if not (self.command or self.has_own_image):
            raise ValueError("give the service a command, an image or both")
        return self


class PythonConfig(Config):
    """The Python version and the packages that a task needs."""

    path: list[RepositoryPath] = []  # where the project's code is imported from, beside the root
    requirements: list[Annotated[str, Field(pattern=r"^\w[\w.-]*==[\w.!+-]+$")]] = []
    project: str = Field(default="", pattern=r"^(\w[\w.-]*==[\w.!+-]+)?$")
    entry_points: str = ""


class InstallConfig(Config):
    """The project's own package manager installs its dependencies, once, in a sandbox."""

    tree: str | None = Field(
        default=None,
        pattern=r"^[0-9a-f]{64}$",
        description="A stored, earlier version of the project to install. By default, the fixture.",
    )
    folder: RepositoryPath | None = None  # the project's own, if that is not the root
    members: list[Text] = Field(default=[], exclude_if=is_empty)  # of a workspace, to build ahead
    date: AwareDatetime = Field(strict=False, description="No unpinned release is any later.")
    tag: str = Field(default="", pattern=r"^(\w[\w.+/@-]*)?$")  # that builds take a version from
    cache: str = Field(default="", pattern=r"^[a-z0-9-]{0,60}$")  # installs with one share a cache
    packages: list[Annotated[str, Field(pattern=r"^[^-\s]")]] = []
    tools: list[Text] = []  # programs to add if the project's own dependencies lack them
    hosts: list[Host] = []  # that the install may reach, beside the user's registries
    provides: Literal["dependencies", "toolchain", "nothing"] = Field(
        default="dependencies",
        exclude_if=lambda value: value == "dependencies",
        description="What is there beside what 'setup' adds. The dependencies have a toolchain.",
    )


class ContainerConfig(Config):
    """The task is in its image, and the agent's work is all that it changes there."""

    user: str = ""  # by default the image's, as is the working directory
    workdir: str = Field(default="", pattern=r"^(/.*)?$")
    path: list[Text] = []  # folders to put before the image's PATH
    env: Environment = {}
    solution_env: Environment = {}


class VerifierConfig(Config):
    """How a task's verifier script is run."""

    user: str = ""
    env: Environment = {}
    offline: bool = False


class Benchmark(Config):
    """Where an imported task is from."""

    kind: Text
    source: Text
    tasks: int = Field(ge=1, description="How many the source has.")
    imported: int = Field(ge=1)
    seed: int | None = Field(default=None, description="If those were a seeded sample.")
    selected: list[str] = Field(default=[], description="Patterns that chose among them, if any.")
    caveat: str = ""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class TaskConfig(Config):
    """A task's task.toml."""

    suite: Text = "default"
    unit: Text | None = None  # variants of one problem share it, and count as one task
    benchmark: Benchmark | None = None
    commit: Text | None = None  # that it was mined from
    layer_then: list[Text] = []  # short hashes of the layer's files before that commit
    check_other_tests: bool = True  # in a mined task, those outside `test_paths`
    prompt_by: Text | None = None  # the model that wrote issue.md
    fixture: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    image: Text | None = None
    setup: str = ""
    container: ContainerConfig | None = None
    verifier: VerifierConfig = VerifierConfig()
    judge: Text | None = None  # an official one, by name
    limits: TaskLimits = TaskLimits()
    agent_limits: AgentLimits | None = Field(default=None, exclude_if=is_empty)
    language: Text | None = None  # by default, Python
    python: PythonConfig | None = None
    install: InstallConfig | None = Field(default=None, exclude_if=is_empty)
    test_command: Text | None = None
    test_paths: list[RepositoryPath] = []
    removes: list[RepositoryPath] = []  # what the reference solution deletes
    timeout_s: Seconds | None = None
    scope: list[Text] = []
    public_tests: list[Text] = [
        "tests/",
        "/test/",
        "/spec/",
        "__tests__/",
        "tests.py",
        "test.[jt]s",
        "conftest.py",
        "test_*.py",
        "*_test.*",
        "*.test.*",
        "*.spec.*",
    ]
    no_change: bool = False
    judged: bool = False  # it has no oracle
    why_no_oracle: str = Field(default="", exclude_if=is_empty)  # of a mined one, for reports
    expected: str = ""
    expectations: list[Text] = []
    should_trigger: bool | None = None
    allow_hosts: list[Host] = []
    # "public" wants every host and gets the study's. "listed" gets only its own.
    network: Literal["study", "public", "listed"] = "study"
    services: list[Service] = []

    @model_validator(mode="after")
    def _services_differ(self) -> Self:
        names = {service.name for service in self.services}
        ports = {service.port for service in self.services} - {GATEWAY_PORT}
        if min(len(names), len(ports)) < len(self.services):
            raise ValueError(
                f"give each of the services its own name and port ({GATEWAY_PORT} is taken)"
            )
        return self
