"""An upstream whose certificate is signed by a company's own authority."""

import ssl
import subprocess

from support.upstream import Upstream


def company_upstream(folder):
    """The server, and its authority's PEM file."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    commands = (
        f"{new} -subj /CN=Company -keyout ca.key -out ca.pem",
        f"{new} -subj /CN=proxy -keyout proxy.key -out proxy.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    )
    for command in commands:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "proxy.pem", folder / "proxy.key")
    return Upstream(tls), folder / "ca.pem"
