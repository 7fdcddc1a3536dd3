"""Harbor's task.toml, as far as it bears on a trial."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

Mode = Literal["public", "no-network", "allowlist"]
MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}
FROM_THE_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


def _megabytes(size: object) -> object:
    """Older tasks write "2G"."""
    if not isinstance(size, str):
        return size
    match = re.fullmatch(r"([\d.]+)([KMG])", size.strip().upper())
    if not match:
        return size
    return int(float(match[1]) * MEGABYTES[match[2]])


Size = Annotated[int | None, BeforeValidator(_megabytes)]


class HarborPhase(BaseModel):
    """The settings that [agent], [verifier], [solution] and [environment] share."""

    timeout_sec: float | None = None
    user: str | int = ""
    env: dict[str, str] = {}
    network_mode: Mode | None = None
    allowed_hosts: list[str] = []


class HarborVerifier(HarborPhase):
    """The [verifier] table."""

    timeout_sec: float | None = 600
    environment_mode: str | None = None
    environment: Any = None
    collect: Any = None


class HarborEnvironment(HarborPhase):
    """The [environment] table."""

    docker_image: str | None = None
    workdir: str = ""
    cpus: float | None = None
    memory_mb: Size = Field(None, validation_alias=AliasChoices("memory_mb", "memory"))
    storage_mb: Size = Field(None, validation_alias=AliasChoices("storage_mb", "storage"))
    allow_internet: bool = True
    skills_dir: str | None = None
    os: str = "linux"
    gpus: Any = None
    tpu: Any = None
    mcp_servers: Any = None
    healthcheck: Any = None


class HarborTask(BaseModel):
    """A task.toml. A key that is typed Any is read only to refuse it."""

    agent: HarborPhase = HarborPhase()
    verifier: HarborVerifier = HarborVerifier()
    solution: HarborPhase = HarborPhase()
    environment: HarborEnvironment = HarborEnvironment.model_validate({})
    steps: Any = None

    def network(self, phase: HarborPhase) -> tuple[Mode, list[str]]:
        own = phase if phase.network_mode else self.environment
        usual: Mode = "public" if self.environment.allow_internet else "no-network"
        return own.network_mode or usual, own.allowed_hosts


def variables(given: Mapping[str, str]) -> dict[str, str]:
    """None of this machine's goes into a sandbox, so each has its default."""
    values = {}
    for name, value in given.items():
        match = FROM_THE_HOST.fullmatch(value)
        values[name] = match[2] if match else value
    return values


def unsupported(task: HarborTask) -> Iterator[str]:
    """The features of Harbor that the task uses, and that we lack."""
    environment = task.environment
    verifier = task.verifier
    mode, hosts = task.network(task.agent)
    if task.steps:
        yield "steps"
    if verifier.environment is not None or verifier.environment_mode == "separate":
        yield "a separate verifier environment"
    if verifier.collect:
        yield "verifier.collect"
    if environment.os.lower() != "linux":
        yield f"os = {environment.os}"
    for name in ("gpus", "tpu", "mcp_servers", "healthcheck"):
        if getattr(environment, name):
            yield name
    if any(re.search("[/:]", host) for host in hosts):
        yield "address ranges in allowed_hosts"
    if verifier.network_mode == "allowlist" and task.network(verifier) != (mode, hosts):
        yield "an allowlist for the verifier alone"
    for phase in (environment, verifier, task.solution):
        for value in phase.env.values():
            match = FROM_THE_HOST.fullmatch(value)
            if match and match[2] is None:
                yield f"this machine's variable {match[1]}"
