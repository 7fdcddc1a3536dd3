"""The published versions of each package."""

from .errors import NoMatch
from .version import Version


class Index:
    def __init__(self):
        self._published = {}
        self._yanked = set()

    def publish(self, name, text):
        version = Version.parse(text)
        if self.has(name, version):
            raise ValueError(f"{name} {version} is already published")
        self._published.setdefault(name, []).append(version)

    def yank(self, name, text):
        version = Version.parse(text)
        if not self.has(name, version):
            raise NoMatch(f"{name} {version} is not published")
        self._yanked.add((name, version))

    def has(self, name, version):
        return version in self._published.get(name, ())

    def _available(self, name):
        return [v for v in self._published.get(name, ()) if (name, v) not in self._yanked]

    def versions(self, name):
        return sorted(self._available(name))

    def latest(self, name):
        available = self._available(name)
        if not available:
            raise NoMatch(f"no version of {name} is available")
        return max(available, key=lambda v: (not v.prerelease, v.core, v.prerelease))
