"""How users set up their own agent for a provider, beyond a key and a base URL."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cloud:
    """Another service that sells the provider's models, and that a variable switches to."""

    name: str
    variable: str
    route: str  # how a run reaches it, as an instruction
    domains: tuple[str, ...] = ()  # a base URL under one of these is that service
    overrides_base_url: bool = True  # with the variable on, the agent ignores any base URL


class ProviderSetup:
    """The variables and files that a provider's own agent and SDK read. By default, none."""

    clouds: tuple[Cloud, ...] = ()
    header_list_variable: str | None = None  # it holds any headers, each as `Name: value`
    header_variables: Mapping[str, str] = {}  # each of these holds the value of one header
    unsupported_variables: tuple[str, ...] = ()  # they change a request, and the gateway does not
    # They fit the agent to a server that stands in for the provider, so the agent gets them then.
    proxy_variables: tuple[str, ...] = ()
    proxy_advice = ""  # for a request that such a server finds fault with
    model_name_advice = "Add it there"  # for a subagent's model that such a server lacks
    sign_in_advice = ""  # for a user who has no key

    def header_lines(self, text: str) -> list[str]:
        """The headers in the value of `header_list_variable`."""
        return text.splitlines()

    def settings_files(self, environment: Mapping[str, str], projects: list[Path]) -> list[Path]:
        """Those of the user and the project. A later one overrides an earlier one."""
        return []

    def variables_in(self, path: Path, text: str) -> dict[str, str]:
        """What one of those files sets, in terms of variables. It may raise ValueError."""
        return {}
