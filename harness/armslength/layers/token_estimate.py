"""How many tokens a text is, as near as can be said without asking the provider."""

import math
import re

from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable

BYTES_PER_TOKEN = 4
# Anthropic's Pricing page: its models from 4.7 on make some 30% more tokens of the same text.
ANTHROPIC_MODEL = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?")
NEWER_TOKENIZER_FROM = (4, 7)
NEWER_TOKENIZER_FACTOR = 1.3


def estimate_tokens(text: str, agent: str, model: str | None = None) -> int:
    """With no model, for the one that the agent usually runs."""
    tokens = len(text.encode(errors="replace")) / BYTES_PER_TOKEN
    if _has_newer_tokenizer(model or _usual_model(agent)):
        tokens *= NEWER_TOKENIZER_FACTOR
    return math.ceil(tokens)


def _usual_model(kind: str) -> str:
    agent = AGENTS.get(kind)
    return agent.usual_model if isinstance(agent, Rehearsable) else ""


def _has_newer_tokenizer(model: str) -> bool:
    version = ANTHROPIC_MODEL.search(model)
    if not version:
        return False
    return (int(version[1]), int(version[2] or 0)) >= NEWER_TOKENIZER_FROM
