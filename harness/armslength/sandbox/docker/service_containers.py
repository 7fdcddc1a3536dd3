"""The containers of one sandbox's services."""

from collections.abc import Callable
from typing import Any

import docker

from armslength.sandbox import layout
from armslength.sandbox.docker import connection, container_files
from armslength.sandbox.docker.connection import engine_errors
from armslength.sandbox.sandbox_spec import Login, ServiceSpec


class ServiceContainers:
    """Starts them, and tells whether one was ended from outside."""

    def __init__(self, api: docker.APIClient, create: Callable[..., str]) -> None:
        self._api = api
        self._create = create
        self._ended: set[str] = set()
        self.containers: list[str] = []
        self.one_was_killed = False

    def start(self, service: ServiceSpec) -> str:
        config: dict[str, Any] = {"environment": service.config.env}
        # An image of its own may start as root and change user, as databases do.
        dropped = "NET_RAW" if service.config.has_own_image else "ALL"
        if not service.config.has_own_image:
            usual = Login()
            config = {"environment": usual.variables | service.config.env, "user": usual.user}
        command = service.config.command
        if command:
            config |= {"entrypoint": ["sh", "-c", command], "working_dir": layout.WORKSPACE}
        log = {"type": "json-file", "config": {"max-size": "1m"}}
        container = self._create(
            service.image, {"cap_drop": [dropped], "log_config": log}, **config
        )
        files = container_files.rooted({layout.WORKSPACE: service.files, layout.HOME: {}})
        container_files.put(self._api, container, {layout.USER_ID: files})
        self._api.start(container)
        self.containers.append(container)
        return container

    @engine_errors()
    def final_output(self, container: str) -> str | None:
        if self._api.inspect_container(container)["State"]["Running"]:
            return None
        return str(self._api.logs(container, tail=5).decode(errors="replace"))

    def look(self) -> None:
        """One that ends by itself may be the agent's doing. The engine knows who ended it."""
        for container in self.containers:
            state = self._api.inspect_container(container)["State"]
            if state["Running"] or container in self._ended:
                continue
            if connection.was_killed(self._api, container, state):
                self.one_was_killed = True
            self._ended.add(container)
