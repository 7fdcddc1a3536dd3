"""The headers that a user's environment adds to each request. Their values may be private."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from armslength.errors import InputError
from armslength.gateway.wire.provider_setup import ProviderSetup

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|password|cookie|signature")
WORDS = re.compile(r"[a-z_ -]*")
LIST_NAME = re.compile(r".+-beta")  # its value adds to the agent's own
# They describe the body or the connection, and only the gateway knows those.
GATEWAYS_OWN = ("content-length", "transfer-encoding", "connection", "accept-encoding")


@dataclass(frozen=True)
class CustomHeader:
    """One header, and the variable that it came from."""

    name: str  # in lower case
    value: str = field(repr=False)
    variable: str

    @property
    def is_credential(self) -> bool:
        """Plain words are none under any name: blanking them would garble a model's answers."""
        return bool(CREDENTIAL_NAME.search(self.name)) and not WORDS.fullmatch(self.private_part)

    @property
    def private_part(self) -> str:
        return self.value.removeprefix("Bearer ").removeprefix("Basic ")

    def add_to(self, headers: dict[str, str]) -> None:
        if self.name in headers and LIST_NAME.fullmatch(self.name):
            headers[self.name] += f",{self.value}"
        else:
            headers[self.name] = self.value


def read_headers(setup: ProviderSetup, environment: Mapping[str, str]) -> tuple[CustomHeader, ...]:
    headers = []
    for variable, name in setup.header_variables.items():
        value = environment.get(variable, "").strip()
        if value:
            headers.append(_checked(name, value, variable))
    if setup.header_list_variable:
        variable = setup.header_list_variable
        for line in setup.header_lines(environment.get(variable, "")):
            if line.strip():
                headers.append(_parse(line, variable))
    return tuple({header.name: header for header in headers}.values())


def _parse(line: str, variable: str) -> CustomHeader:
    name, colon, value = line.partition(":")
    name = name.strip().lower()
    if not colon or not HEADER_NAME.fullmatch(name):  # it is not quoted, as it may be a key
        raise InputError(f"{variable} has an entry that is no header. Write each as Name: value.")
    if name in GATEWAYS_OWN:
        raise InputError(f"{variable} sets {name}, which only the gateway can. Take it out.")
    return _checked(name, value.strip(), variable)


def _checked(name: str, value: str, variable: str) -> CustomHeader:
    if not value.isprintable():
        raise InputError(f"{variable} has a character that no header may have. Copy it again.")
    return CustomHeader(name, value, variable)
