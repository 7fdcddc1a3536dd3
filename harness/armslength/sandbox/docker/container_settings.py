"""A sandbox's limits and volumes, as Docker takes them."""

from collections.abc import Collection, Mapping
from typing import Any

import docker
from docker.types import Mount, Ulimit

from armslength.sandbox import layout
from armslength.sandbox.docker import connection
from armslength.sandbox.docker.saved_on_engine import cache_volume
from armslength.sandbox.sandbox_spec import Saving
from armslength.study.config import MEGABYTE, Limits

NOT_SAVED = (layout.HOME, "/tmp", "/var/tmp")


def held_to(limits: Limits, unenforced: Collection[str]) -> dict[str, Any]:
    """An engine may refuse a container for a limit that it cannot enforce."""
    disk_bytes = limits.disk_mb * MEGABYTE
    host: dict[str, Any] = {
        "ulimits": [
            Ulimit(name="fsize", soft=disk_bytes, hard=disk_bytes),
            Ulimit(name="core", soft=0, hard=0),
        ],
    }
    if "memory_mb" not in unenforced:
        host["mem_limit"] = host["memswap_limit"] = limits.memory_mb * MEGABYTE
    if "processes" not in unenforced:
        host["pids_limit"] = limits.processes
    if limits.cpus and "cpus" not in unenforced:
        # Unlike nano_cpus, a quota may be more than the engine has.
        host |= {"cpu_period": 100_000, "cpu_quota": round(limits.cpus * 100_000)}
    return host


def mounts(
    api: docker.APIClient, read_only: Mapping[str, str], saving: Saving | None
) -> list[Mount]:
    found = [Mount(at, name, read_only=True, no_copy=True) for at, name in read_only.items()]
    if saving:  # an image that is made from a container lacks what is in its volumes
        cache = cache_volume(saving.cache_name)
        api.create_volume(cache, labels={connection.LABEL: "1"})
        found.append(Mount(layout.INSTALL_CACHE, cache, no_copy=True))
        found += [Mount(place, None) for place in NOT_SAVED]
    return found
