"""Harbor's task.toml, as far as it bears on a trial."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

Mode = Literal["public", "no-network", "allowlist"]
FROM_THE_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


def _megabytes(size: object) -> object:
    """Older tasks write "2G"."""
    if isinstance(size, str) and (match := re.fullmatch(r"([\d.]+)([KMG])", size.strip().upper())):
        return int(float(match[1]) * 1024 ** ("KMG".index(match[2]) - 1))
    return size


Size = Annotated[int | None, BeforeValidator(_megabytes)]


class Phase(BaseModel):
    timeout_sec: float | None = None
    user: str | int = ""
    env: dict[str, str] = {}
    network_mode: Mode | None = None
    allowed_hosts: list[str] = []


class Verifier(Phase):
    timeout_sec: float | None = 600
    environment_mode: str | None = None
    environment: Any = None
    collect: Any = None


class HarborEnvironment(Phase):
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
    agent: Phase = Phase()
    verifier: Verifier = Verifier()
    solution: Phase = Phase()
    environment: HarborEnvironment = HarborEnvironment.model_validate({})
    steps: Any = None

    def network(self, phase: Phase) -> tuple[Mode, list[str]]:
        own = phase if phase.network_mode else self.environment
        usual: Mode = "public" if self.environment.allow_internet else "no-network"
        return own.network_mode or usual, own.allowed_hosts


def variables(given: Mapping[str, str]) -> dict[str, str]:
    """None of this machine's goes into a sandbox, so each has its default."""
    matches = {name: FROM_THE_HOST.fullmatch(value) for name, value in given.items()}
    return {name: match[2] if match else given[name] for name, match in matches.items()}


def unsupported(task: HarborTask) -> Iterator[str]:
    own, verifier = task.environment, task.verifier
    mode, hosts = task.network(task.agent)
    features = {
        "steps": task.steps,
        "a separate verifier environment": verifier.environment is not None
        or verifier.environment_mode == "separate",
        "verifier.collect": verifier.collect,
        f"os = {own.os}": own.os.lower() != "linux",
        **{name: getattr(own, name) for name in ("gpus", "tpu", "mcp_servers", "healthcheck")},
        "address ranges in allowed_hosts": any(re.search("[/:]", host) for host in hosts),
        "an allowlist for the verifier alone": verifier.network_mode == "allowlist"
        and task.network(verifier) != (mode, hosts),
    }
    yield from (name for name, is_used in features.items() if is_used)
    for value in (value for part in (own, verifier, task.solution) for value in part.env.values()):
        if (match := FROM_THE_HOST.fullmatch(value)) and match[2] is None:
            yield f"this machine's variable {match[1]}"
