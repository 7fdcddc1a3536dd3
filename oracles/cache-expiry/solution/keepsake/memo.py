"""Caching of function results."""

from functools import wraps


def _key(function, args, kwargs):
    return (function, args, tuple(sorted(kwargs.items())))


def memoize(cache, ttl=None):
    """Keep a function's results in `cache`. Its arguments must be hashable."""

    def decorate(function):
        @wraps(function)
        def wrapper(*args, **kwargs):
            key = _key(function, args, kwargs)
            return cache.get_or_load(key, lambda: function(*args, **kwargs), ttl)

        def forget(*args, **kwargs):
            return cache.delete(_key(function, args, kwargs))

        wrapper.forget = forget
        return wrapper

    return decorate
