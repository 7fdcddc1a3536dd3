"""How users set up Claude Code and Anthropic's SDK."""

from collections.abc import Mapping
from pathlib import Path

from armslength.gateway.untrusted_json import json_object, table
from armslength.gateway.wire.provider_setup import Cloud, ProviderSetup

MANAGED_SETTINGS = (
    Path("/etc/claude-code/managed-settings.json"),
    Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
)
AWS_DOMAINS = ("api.aws", "amazonaws.com")
BEDROCK = (
    "set ANTHROPIC_BASE_URL to https://bedrock-mantle.REGION.api.aws/anthropic, "
    "and ANTHROPIC_API_KEY to a Bedrock API key"
)
FOUNDRY = (
    "set ANTHROPIC_BASE_URL to https://RESOURCE.services.ai.azure.com/anthropic, "
    "and ANTHROPIC_API_KEY to that resource's key"
)
BY_PROXY = (
    "put a proxy that offers the Messages API in front of it, such as LiteLLM, "
    "and set ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY to the proxy's"
)


class AnthropicSetup(ProviderSetup):
    """Claude Code takes its variables from the shell, and from `env` in its settings."""

    clouds = (
        Cloud("Amazon Bedrock", "CLAUDE_CODE_USE_BEDROCK", BEDROCK, AWS_DOMAINS),
        Cloud("Amazon Bedrock", "CLAUDE_CODE_USE_MANTLE", BEDROCK, AWS_DOMAINS),
        Cloud("Microsoft Foundry", "CLAUDE_CODE_USE_FOUNDRY", FOUNDRY, ("azure.com",)),
        Cloud("Google Vertex AI", "CLAUDE_CODE_USE_VERTEX", BY_PROXY),
        Cloud("Claude Platform on AWS", "CLAUDE_CODE_USE_ANTHROPIC_AWS", BY_PROXY, AWS_DOMAINS),
        Cloud("Google Cloud", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", BY_PROXY),
    )
    header_list_variable = "ANTHROPIC_CUSTOM_HEADERS"
    unsupported_variables = ("ANTHROPIC_BETAS", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_EXTRA_BODY")
    proxy_variables = (
        "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_FABLE_MODEL",
    )
    proxy_advice = "If it refuses a beta, set CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1"
    model_name_advice = (
        "Add it there. Or, for claude, set ANTHROPIC_DEFAULT_HAIKU_MODEL to your server's name "
        "for it, with SONNET, OPUS or FABLE in place of HAIKU as the case may be"
    )
    sign_in_advice = (
        "Being signed in to Claude Code is not enough. To pay with a subscription, run "
        "`claude setup-token`, set CLAUDE_CODE_OAUTH_TOKEN to its token, and use --agent claude. "
        "Read its terms first: https://code.claude.com/docs/en/legal-and-compliance"
    )

    def settings_files(self, environment: Mapping[str, str], projects: list[Path]) -> list[Path]:
        own = Path(environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        shared = [project / ".claude/settings.json" for project in projects]
        personal = [project / ".claude/settings.local.json" for project in projects]
        return [own / "settings.json", *shared, *personal, *MANAGED_SETTINGS]

    def variables_in(self, path: Path, text: str) -> dict[str, str]:
        variables = table(json_object(text.encode()), "env")
        return {name: str(value) for name, value in variables.items() if value is not None}
