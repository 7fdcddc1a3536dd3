"""The three TOML files that users write: study.toml, arm.toml and task.toml."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MEGABYTE = 1 << 20
GATEWAY_PORT = 28787


def _inside_repository(path: str) -> str:
    if {"", ".", ".."} & set(path.split("/")):
        raise ValueError('write a path inside the repository, such as "receipts/plan.json"')
    return path


def _variable_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("a variable's name has only letters, digits and underscores")
    return name


AgentKind = Literal["claude", "codex", "command"]
Text = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]
RepositoryPath = Annotated[str, AfterValidator(_inside_repository)]
Environment = dict[Annotated[str, AfterValidator(_variable_name)], str]


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Limits(Config):
    """What one sandbox may consume. The same for every arm."""

    timeout_s: Seconds = 1800
    test_timeout_s: Seconds = 300
    memory_mb: int = Field(default=4096, ge=32)
    processes: int = Field(default=1024, ge=16)
    output_mb: int = Field(default=256, ge=1)
    disk_mb: int = Field(default=4096, ge=1)
    tree_mb: int = Field(default=1024, ge=1)


class AgentConfig(Config):
    kind: AgentKind = "claude"
    command: list[str] = []
    args: list[str] = []
    env: Environment = {}


class StudyConfig(Config):
    format: Literal[1] = 1
    control: Text | None = None
    repeats: int = Field(default=3, ge=1)
    seed: int = 0
    agent: AgentConfig = AgentConfig()
    limits: Limits = Limits()


class Receipt(Config):
    path: RepositoryPath
    schema_path: RepositoryPath | None = Field(default=None, alias="schema")
    by: Text = "agent"  # or "preflight", or a subagent's name


class ArmConfig(Config):
    description: str = ""
    extends: Text | None = None
    preamble: str = ""
    preflight: str = ""
    receipts: list[Receipt] = []


class Service(Config):
    name: str = Field(pattern=r"^[a-z][a-z0-9-]*$")
    port: int = Field(ge=1024, le=65535)
    command: Text | None = None
    image: Text | None = None
    env: Environment = {}

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        if not (self.command or self.image):
            raise ValueError("give the service a command, an image or both")
        return self


class TaskConfig(Config):
    suite: Text = "default"
    image: Text | None = None
    test_command: Text | None = None
    timeout_s: Seconds | None = None
    scope: list[Text] = []
    public_tests: list[Text] = [
        "tests/",
        "/test/",
        "__tests__/",
        "conftest.py",
        "test_*.py",
        "*_test.*",
        "*.test.*",
        "*.spec.*",
    ]
    no_change: bool = False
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
