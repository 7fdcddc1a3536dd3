"""From requirements to pins."""

from .errors import NoMatch
from .ranges import Range
from .version import Version


def _best(index, name, wanted):
    for version in reversed(index.versions(name)):
        if version in wanted:
            return version
    return None


def _reusable(index, name, wanted, pin):
    version = Version.parse(pin)
    return index.has(name, version) and version in wanted


def resolve(index, requirements, lock=None):
    """Return a pin for each requirement, reusing those in `lock` where possible."""
    lock = lock or {}
    pins = {}
    for name, text in requirements.items():
        wanted = Range.parse(text)
        if name in lock and _reusable(index, name, wanted, lock[name]):
            pins[name] = lock[name]
            continue
        best = _best(index, name, wanted)
        if best is None:
            raise NoMatch(f"no version of {name} satisfies {text}")
        pins[name] = str(best)
    return pins


def outdated(index, requirements, lock):
    """Return the upgrades that the requirements allow."""
    upgrades = {}
    for name, text in requirements.items():
        if name not in lock:
            continue
        best = _best(index, name, Range.parse(text))
        if best is not None and best > Version.parse(lock[name]):
            upgrades[name] = str(best)
    return upgrades
