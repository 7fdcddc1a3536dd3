"""A real Dask scheduler and its workers, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from armslength.storage import cache_root

from support.studies import wait_until

DASK = str(Path(sys.executable).with_name("dask"))


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster"]
        made = ["-keyout", key, "-out", certificate]
        subprocess.run(["openssl", *request, *made], check=True, capture_output=True)
        files = {"CA_FILE": certificate}
        for role in ("SCHEDULER", "WORKER", "CLIENT"):
            files |= {f"{role}__CERT": certificate, f"{role}__KEY": key}
        self.tls = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(f) for name, f in files.items()}
        self.tls["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "True"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"tls://127.0.0.1:{free.getsockname()[1]}"
        self.scheduler = self.start("scheduler", "scheduler", "--host", self.address)

    def start(self, name, *arguments, env=()):
        (home := self.folder / name).mkdir()
        log = self.enter_context((home / "log").open("w"))
        process = subprocess.Popen(
            [DASK, *arguments, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
            cwd=home,
            env={**os.environ, **self.tls, **dict(env), "ARMSLENGTH_CACHE": str(home / "cache")},
            stdout=log,
            stderr=log,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def add_workers(self, count, env, threads=1):
        names = [f"worker-{len(self.workers) + number}" for number in range(count)]
        for name in names:
            own = ("--host", "127.0.0.1", "--nthreads", str(threads), "--no-nanny")
            self.workers.append(self.start(name, "worker", self.address, *own, env=env))
            for tools in cache_root().glob("pytest-*"):  # to spare their download
                shutil.copytree(tools, self.folder / name / "cache" / tools.name, symlinks=True)
        for name in names:
            wait_until(lambda n=name: "Registered to" in (self.folder / n / "log").read_text())
