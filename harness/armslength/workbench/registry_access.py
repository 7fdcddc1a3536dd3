"""What an install gets from this machine: the registries' addresses, and certificates to trust."""

import os
import re
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from armslength.gateway import proxy
from armslength.gateway.certificates import CERTIFICATE
from armslength.languages.ecosystem import Registries

CERTIFICATES = "/tmp/certificates.pem"  # in the sandbox
CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
)
# GOPROXY is a list, whose addresses need no scheme.
LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@|(?<![^,|])[^/\s,|]+@")


@dataclass(frozen=True)
class RegistryAccess:
    """It holds no password or token, since the code that an install runs could read it."""

    hosts: tuple[str, ...]
    variables: Mapping[str, str]
    certificates: bytes


def registry_access(registries: Registries, more_hosts: Sequence[str]) -> RegistryAccess:
    hosts = {*more_hosts, *filter(None, map(_host_and_port, registries.urls))}
    variables = proxy.environment(sorted(hosts), [])
    variables |= dict.fromkeys(CERTIFICATE_VARIABLES, CERTIFICATES)
    for name, value in registries.variables.items():
        variables[name] = LOGIN_IN_URL.sub("", value)
    return RegistryAccess(tuple(sorted(hosts)), variables, _certificates(registries.certificates))


def _host_and_port(url: str) -> str | None:
    parts = urlsplit(url)
    usual_port = {"http": 80, "https": 443}.get(parts.scheme)
    if not (usual_port and parts.hostname):
        return None
    return f"{parts.hostname}:{parts.port or usual_port}"


def _certificates(own: Sequence[Path]) -> bytes:
    named = [os.environ.get(name) for name in CERTIFICATE_VARIABLES]
    system = ssl.get_default_verify_paths().cafile or certifi.where()
    found: list[bytes] = []
    for file in dict.fromkeys(map(Path, filter(None, [system, *named, *own]))):
        if file.is_file():
            found += CERTIFICATE.findall(file.read_bytes())
    return b"".join(certificate + b"\n" for certificate in dict.fromkeys(found))
