"""How many tokens a text is, as near as can be said without asking the provider."""

import math
import re

from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable

BYTES_PER_TOKEN = 4
# Anthropic's Pricing page: its models from 4.7 on make some 30% more tokens of the same text.
NEWER_CLAUDE = (4, 7)
NEWER_CLAUDE_FACTOR = 1.3
CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?")
USUAL_MODELS = {a.kind: a.usual_model for a in AGENTS.values() if isinstance(a, Rehearsable)}


def estimate_tokens(text: str, agent: str, model: str | None = None) -> int:
    """With no model, for the one that the agent usually runs."""
    model = model or USUAL_MODELS.get(agent)
    tokens = len(text.encode(errors="replace")) / BYTES_PER_TOKEN
    version = CLAUDE_VERSION.search(model or "")
    if version and (int(version[1]), int(version[2] or 0)) >= NEWER_CLAUDE:
        tokens *= NEWER_CLAUDE_FACTOR
    return math.ceil(tokens)
