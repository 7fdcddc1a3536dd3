"""Packages from the registry that the user's npm is set to. They need neither npm nor node."""

import shutil
import ssl
import stat
import subprocess
import tarfile
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import certifi

from armslength.builds.npm_settings import npm_settings
from armslength.builds.pinned_build import Member, PinnedPackage
from armslength.errors import SetupError

SILENCE_TIMEOUT_S = 120


@dataclass(frozen=True)
class NpmPackage(PinnedPackage):
    """A tarball, whose files are under `package/`. No script of it is run."""

    source_check = "Check which registry npm uses (`registry` in ~/.npmrc)."

    def download(self, architecture: str, folder: Path) -> Path:
        if shutil.which("npm"):  # it also knows the user's login and proxy
            return self._with_npm(folder)
        return self._without_npm(folder)

    def members(self, archive: Path) -> Iterator[Member]:
        with tarfile.open(archive) as tarball:
            for entry in tarball:
                content = tarball.extractfile(entry)
                if content:
                    yield Member(entry.name, bool(entry.mode & stat.S_IXUSR), content)

    def _with_npm(self, folder: Path) -> Path:
        flags = ("--ignore-scripts", "--no-update-notifier", "--loglevel=error")
        done = subprocess.run(
            ["npm", "pack", f"{self.name}@{self.version}", *flags, f"--prefix={folder}"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        tarballs = list(folder.glob("*.tgz"))
        if done.returncode or not tarballs:
            cause = "\n".join(done.stderr.splitlines()[:3])
            raise SetupError(
                f"npm could not fetch {self.name}@{self.version}:\n{cause}\n"
                "Check the network and npm's registry and proxy settings, then run again."
            )
        return tarballs[0]

    def _without_npm(self, folder: Path) -> Path:
        settings = npm_settings()
        scope, _, short_name = self.name.rpartition("/")
        registry = settings.get(f"{scope}:registry") or settings["registry"]
        url = f"{registry.rstrip('/')}/{self.name}/-/{short_name}-{self.version}.tgz"
        tarball = folder / "package.tgz"
        try:
            context = ssl.create_default_context()  # the system's, or those of SSL_CERT_FILE
            context.load_verify_locations(settings.get("cafile") or certifi.where())
            with (
                urllib.request.urlopen(url, timeout=SILENCE_TIMEOUT_S, context=context) as answer,
                tarball.open("wb") as file,
            ):
                shutil.copyfileobj(answer, file)
        except (OSError, ValueError, HTTPException) as error:
            raise SetupError(
                f"Could not fetch {self.name}@{self.version} from npm's registry: {error}. "
                "Check the network, and `registry` and `cafile` in ~/.npmrc. "
                "If the registry needs a login, install npm, which is then used to fetch."
            ) from error
        return tarball
