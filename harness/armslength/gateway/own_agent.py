"""Where the user's own agent sends its requests, so that a run never goes elsewhere in silence.

Its settings files are only consulted. No address, header or key is taken from them, since a
project's file could send the user's key anywhere.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from armslength.errors import InputError
from armslength.gateway.wire.model_provider import ModelProvider
from armslength.gateway.wire.provider_setup import Cloud

OFF = ("", "0", "false", "no", "off")


@dataclass(frozen=True)
class FileSetting:
    """A variable's value in one of the agent's settings files."""

    value: str
    path: Path


class OwnAgent:
    """The user's set-up for one provider, in the environment and in the agent's settings files."""

    def __init__(self, provider: ModelProvider, environment: Mapping[str, str]) -> None:
        self._provider = provider
        self._environment = environment
        self._in_files = _read_settings(provider, environment)

    def refuse_other_route(self, base_url: URL) -> None:
        """Raises if the agent is set up for another place than the one that a run would use."""
        variable = self._provider.base_url_variable
        has_base_url = bool(self._in_shell(variable))
        for cloud in self._provider.setup.clouds:
            if has_base_url and (not cloud.overrides_base_url or _is_in(base_url, cloud)):
                continue
            place = self._where_it_is_on(cloud.variable)
            if place:
                raise _set_up_for_cloud(cloud, place, base_url)
        address = self._in_files.get(variable)
        if has_base_url or not address or address.value.rstrip("/") in ("", str(base_url)):
            return
        raise InputError(
            f"{address.path} sends your agent to a server of its own, but this would go to "
            f"{base_url.origin()}. Nothing was sent. Only the environment says where a run goes: "
            f"set {variable} to that server's base URL, and {self._provider.api_key_variable} to "
            f"its key. Or set {variable}={base_url}, if that is what you want."
        )

    def for_proxy(self) -> dict[str, str]:
        """The variables that the agent is to get, if another server stands in for the provider."""
        names = self._provider.setup.proxy_variables
        return {name: self._in_shell(name) for name in names if self._in_shell(name)}

    def not_passed_on(self, is_direct: bool) -> list[str]:
        """What changes the agent's own requests, and does not change a run's."""
        setup = self._provider.setup
        names = [name for name in setup.unsupported_variables if self._in_shell(name)]
        from_shell_only = [setup.header_list_variable, *setup.header_variables]
        for name, setting in self._in_files.items():
            if not setting.value or self._in_shell(name):
                continue
            if name in from_shell_only:
                names.append(f"the headers in {setting.path} (export {name} to send them)")
            elif name in setup.proxy_variables and not is_direct:
                names.append(f"{name} in {setting.path} (export it for the agent to get it)")
            elif name in setup.unsupported_variables:
                names.append(f"{name} in {setting.path}")
        return names

    def _in_shell(self, variable: str) -> str:
        return self._environment.get(variable, "").strip()

    def _where_it_is_on(self, variable: str) -> str | None:
        """A value in the environment decides, so that one command can turn it off."""
        value = self._in_shell(variable)
        if value:
            return None if value.lower() in OFF else variable
        setting = self._in_files.get(variable)
        if setting and setting.value.lower() not in OFF:
            return str(setting.path)
        return None


def _is_in(base_url: URL, cloud: Cloud) -> bool:
    return any((base_url.host or "").endswith(f".{domain}") for domain in cloud.domains)


def _set_up_for_cloud(cloud: Cloud, place: str, base_url: URL) -> InputError:
    return InputError(
        f"{place} sets your agent up for {cloud.name}, but this would go to {base_url.origin()}. "
        f"Nothing was sent. To use {cloud.name}, {cloud.route}. Then set {cloud.variable}=0 for "
        f"this command. With that alone, it goes to {base_url.origin()}."
    )


def _read_settings(
    provider: ModelProvider, environment: Mapping[str, str]
) -> dict[str, FileSetting]:
    found = {}
    for path in provider.setup.settings_files(environment, _project_folders()):
        try:
            text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
            variables = provider.setup.variables_in(path, text)
        except (OSError, ValueError, RecursionError):  # the agent cannot read it either
            continue
        for name, value in variables.items():
            found[name] = FileSetting(value.strip(), path)
    return found


def _project_folders() -> list[Path]:
    """The folders in which the user may start the agent: the repository's top, and this one."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / ".git").exists():
            return list(dict.fromkeys([folder, here]))
    return [here]
