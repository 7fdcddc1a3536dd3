"""The user's npm registries, as an install in a sandbox is told of them."""

from pathlib import Path

from armslength.builds.npm_settings import npm_settings
from armslength.languages.ecosystem import Registries


def npm_registries() -> Registries:
    settings = npm_settings()
    certificates = [Path(settings.pop("cafile"))] if "cafile" in settings else []
    variables = {"npm_config_registry": settings["registry"]}
    # A shell drops variables with names such as npm_config_@scope:registry.
    scopes = [f"{name}={url}" for name, url in sorted(settings.items()) if name != "registry"]
    variables["SCOPE_REGISTRIES"] = "\n".join(scopes)
    return Registries(list(settings.values()), variables, certificates)
