"""The authorities that the gateway trusts: the system's, and those that the environment names."""

import os
import re
import ssl
from contextlib import suppress
from pathlib import Path

import truststore

# The agents and the providers' SDKs read these.
AUTHORITY_VARIABLES = (
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
)
# A PEM file may hold a private key too.
CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


def trusted_context() -> ssl.SSLContext:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a company may hand out an intermediate
    named: list[bytes] = []
    for variable in AUTHORITY_VARIABLES:
        named += _certificates_in(variable)
    for certificate in dict.fromkeys(named):
        with suppress(ssl.SSLError):  # one damaged entry does not spoil a bundle
            context.load_verify_locations(cadata=certificate.decode())
    return context


def untrusted_certificate(origin: str, error: Exception) -> str:
    """The cause and the remedy. It has no path, since it may be stored."""
    cause = getattr(error, "verify_message", None) or error
    message = (
        f"the certificate of {origin} is not trusted ({str(cause).rstrip('.')}). If your company "
        "signs with its own authority, set NODE_EXTRA_CA_CERTS to that authority's PEM file, or "
        "add it to the system's store"
    )
    for variable in AUTHORITY_VARIABLES:
        if os.environ.get(variable) and not _certificates_in(variable):
            message += f". {variable} is set, but names no readable file of PEM certificates"
    return message


def _certificates_in(variable: str) -> list[bytes]:
    named = os.environ.get(variable)
    if not named:
        return []
    path = Path(os.path.expanduser(named))
    found: list[bytes] = []
    with suppress(OSError):
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            if file.is_file():
                found += CERTIFICATE.findall(file.read_bytes())
    return found
