class InvalidVersion(ValueError):
    """The text is not a semantic version."""


class InvalidRange(ValueError):
    """The text is not a version range."""


class NoMatch(LookupError):
    """No available version satisfies a requirement."""
