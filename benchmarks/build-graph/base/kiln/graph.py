"""Which step reads what, and so which must come first."""

import re

from .manifest import ManifestError


def _matcher(pattern):
    return re.compile(re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")).fullmatch


class Graph:
    def __init__(self, steps, files):
        self.steps = {step.name: step for step in steps}
        self._producers = {}
        for step in steps:
            for path in step.outputs:
                if path in self._producers:
                    raise ManifestError(f"{self._producers[path]} and {step.name} write {path}")
                self._producers[path] = step.name
        known = sorted({*files, *self._producers})
        self._inputs = {step.name: self._expand(step, known) for step in steps}

    @staticmethod
    def _expand(step, known):
        paths = []
        for pattern in step.inputs:
            if "*" in pattern or "?" in pattern:
                matches = _matcher(pattern)
                paths += [path for path in known if matches(path) and path not in step.outputs]
            else:
                paths.append(pattern)
        return list(dict.fromkeys(paths))

    def inputs(self, name):
        """The paths that a step reads, with patterns expanded."""
        return list(self._inputs[name])

    def dependencies(self, name):
        """The steps whose outputs a step reads."""
        producers = (self._producers.get(path) for path in self._inputs[name])
        return list(dict.fromkeys(producer for producer in producers if producer is not None))

    def order(self, targets=None):
        """The targets and all that they need, each after its dependencies."""
        ordered = []

        def visit(name, trail):
            if name in trail:
                raise ManifestError("cycle: " + " -> ".join([*trail, name]))
            if name not in ordered:
                for dependency in self.dependencies(name):
                    visit(dependency, [*trail, name])
                ordered.append(name)

        for name in self.steps if targets is None else targets:
            if name not in self.steps:
                raise ManifestError(f"no such step: {name}")
            visit(name, [])
        return ordered
