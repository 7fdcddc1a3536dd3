"""What a Docker engine says of itself: what it is, and which limits it can enforce."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from armslength.study.config import Limits

ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
# Each key of [limits] that needs a cgroup, and the field of `docker info` that promises it.
CGROUP_LIMITS = {"memory_mb": "MemoryLimit", "processes": "PidsLimit", "cpus": "CpuCfsQuota"}


@dataclass(frozen=True)
class EngineFacts:
    """From its answers to `version` and `info`."""

    version: str
    is_podman: bool
    architecture: str
    unenforced: tuple[str, ...]  # keys of [limits]

    @classmethod
    def read(cls, version: Mapping[str, Any], info: Mapping[str, Any]) -> Self:
        components = [part.get("Name") for part in version.get("Components") or ()]
        return cls(
            version=version["Version"],
            is_podman="Podman Engine" in components,
            architecture=ARCHITECTURES.get(version["Arch"], version["Arch"]),
            unenforced=tuple(key for key, has in CGROUP_LIMITS.items() if info.get(has) is False),
        )

    @property
    def description(self) -> str:
        """It is stored with a run, so that no report claims a limit that did not hold."""
        name = f"{'Podman' if self.is_podman else 'Docker'} {self.version}"
        if self.unenforced:
            return f"{name} (with no limit on {', '.join(self.unenforced)})"
        return name

    def warnings(self, limits: Limits) -> list[str]:
        found = []
        if self.is_podman:
            found.append(
                "this engine is Podman, which is not supported. It may give a sandbox's files to "
                "the wrong user. If a check fails, use Docker or --sandbox bubblewrap"
            )
        keys = ", ".join(f"limits.{key}" for key in self.unenforced if getattr(limits, key))
        if keys:
            found.append(
                f"this engine cannot enforce {keys}, so trials run without. A rootless engine "
                "needs cgroup v2 and systemd, with those controllers delegated to your user"
            )
        return found
