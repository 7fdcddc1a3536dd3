"""How users set up Codex and OpenAI's SDK."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from armslength.gateway.untrusted_json import table
from armslength.gateway.wire.provider_setup import Cloud, ProviderSetup

AZURE = (
    "set OPENAI_BASE_URL to https://RESOURCE.openai.azure.com/openai/v1, "
    "and OPENAI_API_KEY to that resource's key"
)


class OpenAISetup(ProviderSetup):
    """Codex names its provider in config.toml."""

    clouds = (Cloud("Azure OpenAI", "AZURE_OPENAI_ENDPOINT", AZURE, overrides_base_url=False),)
    header_list_variable = "OPENAI_CUSTOM_HEADERS"
    header_variables = {
        "OPENAI_ORGANIZATION": "openai-organization",  # Codex's names
        "OPENAI_PROJECT": "openai-project",
        "OPENAI_ORG_ID": "openai-organization",  # the SDK's
        "OPENAI_PROJECT_ID": "openai-project",
    }
    sign_in_advice = (
        "Being signed in to Codex is not enough, and a ChatGPT plan cannot pay for a run. "
        "Make a key at https://platform.openai.com/api-keys"
    )

    def settings_files(self, environment: Mapping[str, str], projects: list[Path]) -> list[Path]:
        own = Path(environment.get("CODEX_HOME") or Path.home() / ".codex")
        return [own / "config.toml", *(project / ".codex/config.toml" for project in projects)]

    def variables_in(self, path: Path, text: str) -> dict[str, str]:
        settings = tomllib.loads(text)
        settings |= _chosen(settings, "profiles", "profile")
        variables = {}
        name = settings.get("model_provider", "openai")
        address = settings.get("openai_base_url") if name == "openai" else name
        if address:
            variables["OPENAI_BASE_URL"] = str(address)
        provider = _chosen(settings, "model_providers", "model_provider")
        headers = provider.get("http_headers") or provider.get("env_http_headers")
        if headers:
            variables["OPENAI_CUSTOM_HEADERS"] = str(headers)
        return variables


def _chosen(settings: dict[str, Any], among: str, by: str) -> dict[str, Any]:
    """The one of the tables under `among` that the setting `by` names."""
    return table(table(settings, among), str(settings.get(by)))
