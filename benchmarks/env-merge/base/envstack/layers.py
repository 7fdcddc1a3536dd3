"""Finding and reading the layers of a project."""

from dataclasses import dataclass
from pathlib import Path

from .parser import parse


@dataclass(frozen=True)
class Layer:
    name: str
    values: dict


def file_names(profile=None):
    """Return the candidate files, lowest precedence first."""
    if profile is None:
        return [".env", ".env.local"]
    return [".env", f".env.{profile}", ".env.local", f".env.{profile}.local"]


def read_layers(directory, profile=None, environ=None):
    """Return the layers that exist, lowest precedence first."""
    layers = []
    for name in file_names(profile):
        path = Path(directory) / name
        if path.is_file():
            layers.append(Layer(name, parse(path.read_text(encoding="utf-8-sig"), name)))
    if environ:
        known = {name for layer in layers for name in layer.values}
        overrides = {name: environ[name] for name in sorted(known) if environ.get(name)}
        layers.append(Layer("environment", overrides))
    return layers
