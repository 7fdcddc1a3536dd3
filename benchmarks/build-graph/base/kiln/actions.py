"""The built-in actions, and what every action is given."""

import hashlib
import json


class Job:
    def __init__(self, step, inputs, workspace):
        self.name = step.name
        self.inputs = list(inputs)
        self.outputs = list(step.outputs)
        self.options = dict(step.options)
        self._workspace = workspace

    def read(self, path):
        if path not in self.inputs:
            raise ValueError(f"{path} is not an input of {self.name}")
        return self._workspace.read(path)

    def write(self, path, text):
        self._workspace.write(self._output(path), text)

    def append(self, path, text):
        self._workspace.write(self._output(path), text, mode="a")

    def _output(self, path):
        if path not in self.outputs:
            raise ValueError(f"{path} is not an output of {self.name}")
        return path


def _stream(job, pieces):
    (output,) = job.outputs
    job.write(output, "")
    for piece in pieces:
        job.append(output, piece)


def concat(job):
    _stream(job, map(job.read, job.inputs))


def wrap(job):
    tag = job.options.get("tag", "div")
    _stream(job, [f"<{tag}>", *map(job.read, job.inputs), f"</{tag}>"])


def checksum(job):
    def line(path):
        return f"{hashlib.sha256(job.read(path).encode()).hexdigest()}  {path}\n"

    _stream(job, map(line, job.inputs))


def json_lines(job):
    _stream(job, (json.dumps(json.loads(job.read(path))) + "\n" for path in job.inputs))


BUILT_IN = {"concat": concat, "wrap": wrap, "checksum": checksum, "json-lines": json_lines}
