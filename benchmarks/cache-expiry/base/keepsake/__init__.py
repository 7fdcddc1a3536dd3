"""A bounded in-memory cache whose entries expire."""

from .cache import Cache
from .memo import memoize
from .namespace import Namespace
from .stats import Stats

__all__ = ["Cache", "Namespace", "Stats", "memoize"]
