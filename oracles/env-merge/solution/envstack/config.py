"""The merged view of a stack of layers."""

from .layers import read_layers


class MissingSetting(LookupError):
    """No layer sets a name that was asked for."""


class Config:
    def __init__(self, layers):
        self._layers = list(layers)
        self.values = {}
        for layer in self._layers:
            self.values.update(layer.values)

    def origin(self, name):
        """Return the name of the layer that a setting's value comes from."""
        for layer in reversed(self._layers):
            if name in layer.values:
                return layer.name
        raise MissingSetting(name)

    def require(self, *names):
        """Raise MissingSetting unless all the names are set."""
        missing = [name for name in names if name not in self.values]
        if missing:
            raise MissingSetting(", ".join(missing))


def load(directory, profile=None, environ=None):
    """Read and merge the .env files of a directory."""
    return Config(read_layers(directory, profile, environ))
