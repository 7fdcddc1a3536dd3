"""The registries that the user's npm, pnpm and Yarn are set to."""

import os
import re
import shutil
import subprocess
from pathlib import Path

PUBLIC_REGISTRY = "https://registry.npmjs.org/"  # for a machine that has no npm to ask
# Nothing else is read: the same files hold tokens.
SETTING = re.compile(r"""(?m)^\s*((?:@[\w.-]+:)?registry|cafile)\s*=\s*["']?([^"'\s]+)""")
YARN_SETTING = re.compile(r"""(?m)^(?:registry|npmRegistryServer:) +["']?(http[^"'\s]+)""")


def npm_settings() -> dict[str, str]:
    """`registry`, and `@scope:registry` and `cafile` where they are set."""
    settings = {"registry": PUBLIC_REGISTRY, **_settings_of_npm()}
    if settings["registry"] == PUBLIC_REGISTRY:
        settings["registry"] = _registry_of_yarn() or PUBLIC_REGISTRY
    return settings


def _settings_of_npm() -> dict[str, str]:
    environment = {name.lower(): value for name, value in os.environ.items()}
    settings = {}
    if shutil.which("npm"):  # it also knows the settings of the whole machine
        argv = ["npm", "config", "list", "--long", "--no-update-notifier"]
        listed = subprocess.run(argv, capture_output=True, text=True, cwd=os.sep)
        settings = dict(SETTING.findall(listed.stdout))
    own = Path(environment.get("npm_config_userconfig") or Path.home() / ".npmrc")
    for name, value in SETTING.findall(_text(own)):
        settings.setdefault(name, os.path.expandvars(value))
    for name in ("registry", "cafile"):
        if environment.get(f"npm_config_{name}"):
            settings[name] = environment[f"npm_config_{name}"]
    return {name: value for name, value in settings.items() if value != "null"}


def _registry_of_yarn() -> str | None:
    named = os.environ.get("YARN_NPM_REGISTRY_SERVER") or os.environ.get("YARN_REGISTRY")
    texts = [_text(Path.home() / name) for name in (".yarnrc.yml", ".yarnrc")]
    found = YARN_SETTING.search("\n".join(texts))
    return named or (found[1] if found else None)


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.is_file() else ""
