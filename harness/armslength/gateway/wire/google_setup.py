"""How users set up Gemini CLI and Google's SDK."""

import re
from collections.abc import Mapping
from pathlib import Path

from armslength.gateway.untrusted_json import json_object, table
from armslength.gateway.wire.provider_setup import Cloud, ProviderSetup
from armslength.study.json_comments import without_json_comments

VERTEX_VARIABLE = "GOOGLE_GENAI_USE_VERTEXAI"
BY_PROXY = (
    "put a proxy that offers the Gemini API in front of it, such as LiteLLM, "
    "and set GOOGLE_GEMINI_BASE_URL and GEMINI_API_KEY to the proxy's"
)
ASSIGNMENT = re.compile(r"""(?m)^\s*(?:export\s+)?(\w+)\s*=[ \t]*["']?([^"'#\n]*)""")


class GoogleSetup(ProviderSetup):
    """Gemini CLI takes variables from the shell and from .env, and its sign-in from settings."""

    clouds = (Cloud("Google Vertex AI", VERTEX_VARIABLE, BY_PROXY),)
    header_list_variable = "GEMINI_CLI_CUSTOM_HEADERS"
    unsupported_variables = ("GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_API_VERSION")
    sign_in_advice = (
        "Being signed in to Gemini CLI is not enough, and a Google plan cannot pay for a run. "
        "Make a key at https://aistudio.google.com/apikey"
    )

    def header_lines(self, text: str) -> list[str]:
        """Commas part them, and a value may have commas too."""
        return re.split(r",(?=\s*[\w.-]+\s*:)", text)

    def settings_files(self, environment: Mapping[str, str], projects: list[Path]) -> list[Path]:
        home = Path(environment.get("GEMINI_CLI_HOME") or Path.home())
        files = []
        for folder in (home, *projects):
            files += [folder / ".gemini/.env", folder / ".gemini/settings.json"]
        return files

    def variables_in(self, path: Path, text: str) -> dict[str, str]:
        if path.name == ".env":
            return dict(ASSIGNMENT.findall(text))
        settings = json_object(without_json_comments(text).encode())
        chosen = table(table(settings, "security"), "auth").get("selectedType")
        return {VERTEX_VARIABLE: str(chosen == "vertex-ai")} if chosen else {}
