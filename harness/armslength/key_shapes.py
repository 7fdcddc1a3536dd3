"""Finds keys and tokens in text, by the shapes that their issuers give them.

To add a shape, compare with the rules of the gitleaks project, and add an example to the tests.
Lengths here are lower bounds, so a key is still found if its issuer lengthens it. A secret with
no shape of its own, such as a password, is found only if the caller knows its value.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

SHORTEST_KNOWN_VALUE = 8  # a placeholder such as "x" is no secret

# A short prefix counts only at the start of a word. An escape such as \n or %3D may come before.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
# Keeps out placeholders such as xoxb-your-bot-token.
_HAS_DIGIT = r"(?=[\w-]{0,60}\d)"

SHAPES = {
    "Anthropic or OpenAI": r"sk-(?<!task-)(?:ant|proj|svcacct|admin|or-v1)-[\w-]{12,}",
    "gateway": r"sk-(?<!task-)[0-9a-f]{32}[\w-]*",
    "model provider": r"sk-(?:(?<![A-Za-z]sk-)|(?<=\\[nrt]sk-)|(?<=%[0-9A-F]{2}sk-))"
    + r"[\w-]{0,40}?[A-Za-z0-9]{16}[\w-]*",
    "1Password": r"ops_eyJ[\w+/=]{40,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    "Airtable": _START + r"pat[A-Za-z0-9]{14}\.[a-f0-9]{64}",
    "Alibaba Cloud": _START + r"LTAI[A-Za-z0-9]{20}\b",
    "Artifactory": _START + r"(?:AKCp|cmVmdGtu)[A-Za-z0-9]{50,}",
    "Atlassian": _START + r"AT[AC]TT3[\w=-]{40,}",
    "AWS": r"A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16}\b",
    "AWS Bedrock": _START + r"(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/=]{60,}",
    "Azure": r"AccountKey=[A-Za-z0-9+/=]{60,}|" + _START + r"[\w~.]{3}\dQ~[\w~.-]{31,}",
    "Brevo": r"xkeysib-[a-f0-9]{64}[\w-]*",
    "Context7": r"ctx7sk-[0-9a-f-]{30,}",
    "Databricks": _START + r"dapi[a-f0-9]{32}(?:-\d)?",
    "DigitalOcean": r"do[opr]_v1_[a-f0-9]{40,}",
    "Discord": r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{40,}",
    "Docker Hub": r"dckr_[op]at_[\w-]{24,}",
    "Doppler": r"dp\.(?:pt|st|sa|ct)\.(?:[\w-]{1,35}\.)?[A-Za-z0-9]{40,}",
    "Figma": _START + "figd_" + _HAS_DIGIT + r"[\w-]{36,}",
    "Fly.io": _START + r"(?:fo1_[\w-]{43}|fm[12][ar]?_[A-Za-z0-9+/=]{100,})",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9]{20,}\w*",
    "GitLab": r"gl(?:pat|dt|rt|cbt|ptt|ft|imt|oas|soat|agent|ffct)-"
    + r"(?![a-z_-]+(?![\w-]))[\w-]{20,}(?:\.[0-9a-z]{2,9}\b){0,2}",
    "Google": r"AIza[\w-]{35,}|GOCSPX-[\w-]{24,}|ya29\.[\w.-]{30,}",
    "Grafana": _START + r"(?:glc_[A-Za-z0-9+/=]{32,}|glsa_[A-Za-z0-9]{32}\w*)",
    "Groq": _START + r"gsk_[A-Za-z0-9]{40,}",
    "HashiCorp": _START + r"(?:hv[sbr]\.[\w-]{60,}|[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{40,})",
    "Heroku": r"HRKU-[\w-]{36,}",
    "Hugging Face": _START + r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "JWT": _START + r"eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    "LangSmith": r"lsv2_(?:pt|sk)_[a-f0-9]{32}\w*",
    "Linear": r"lin_(?:api|oauth)_[A-Za-z0-9]{32,}",
    "Netlify": _START + r"nfp_[A-Za-z0-9]{36,}",
    "Notion": _START + r"(?:ntn_[A-Za-z0-9]{40,}|secret_[A-Za-z0-9]{43}\b)",
    "npm": _START + r"npm_[A-Za-z0-9]{36,}",
    "NVIDIA": r"nvapi-[\w-]{60,}",
    "Perplexity": r"pplx-[A-Za-z0-9]{40,}",
    "PlanetScale": r"pscale_(?:tkn|oauth|pw)_[\w=.-]{32,}",
    "Postman": r"PMAK-[A-Fa-f0-9]{24}-[A-Fa-f0-9]{30,}",
    "Pulumi": _START + r"pul-[a-f0-9]{40}",
    "PyPI": r"pypi-Ag[\w-]{50,}",
    "Replicate": _START + r"r8_[A-Za-z0-9]{35,}",
    "RubyGems": r"rubygems_[a-f0-9]{48}",
    "SendGrid": _START + r"SG\.[\w-]{20,24}\.[\w-]{40,}",
    "Sentry": r"sntry[su]_[\w+/=]{50,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[A-Fa-f0-9]{32,}",
    "Slack": r"(?:xoxe\.)?(?:xox[abcdeoprs]|xapp)-" + _HAS_DIGIT + r"[A-Za-z0-9-]{12,}",
    "Slack webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{40,}",
    "Square": r"sq0(?:atp|csp)-[\w-]{22,}",
    "Stripe": _START + r"(?:[sr]k_(?:live|test|prod)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/=]{24,})",
    "Supabase": _START + r"(?:sbp_[a-f0-9]{40}|sb_secret_" + _HAS_DIGIT + r"[\w-]{24,})",
    "Tailscale": r"tskey-[a-z]+-[A-Za-z0-9]{6,}-[A-Za-z0-9]{20,}",
    "Tavily": r"tvly-(?:dev-|prod-)?[A-Za-z0-9]{30,}",
    "Telegram": r"(?<!\d)\d{8,10}:AA[\w-]{32,}",
    "Twilio": _START + r"SK[0-9a-f]{32}\b",
    "xAI": _START + r"xai-[A-Za-z0-9]{60,}",
}
_PATTERNS = {kind: re.compile(shape, re.ASCII) for kind, shape in SHAPES.items()}
_ANY_SHAPE = re.compile("|".join(SHAPES.values()), re.ASCII)
# Every shape lies within one such word. Looking only there keeps whole transcripts quick.
_LONG_WORD = re.compile(r"[\w.~+/=:-]{17,}", re.ASCII)

_PRIVATE_KEY = re.compile(
    r"-----BEGIN[ A-Z0-9]{0,30} PRIVATE KEY(?: BLOCK)?-----"
    r"(?=.{0,200}?[A-Za-z0-9+/]{40})"  # code that only names the header holds no key
    r"(?:.{0,12000}?-----END[ A-Z0-9]{0,50}-----|[\w+/=\s\\]*)",  # the end may be cut off
    re.ASCII | re.DOTALL,
)
_PRIVATE_KEY_TAIL = re.compile(
    r"[\w+/=\s\\]{40,}-----END[ A-Z0-9]{0,30} PRIVATE KEY-----", re.ASCII
)
# What a reader does not see, and so may sit inside a key: terminal codes, raw or quoted, and
# characters with no width.
_INVISIBLE = re.compile(
    r"(?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]*[A-Za-z]|\(B)"
    "|[\xad\u200b-\u200f\u2060\ufeff]"
)


@dataclass(frozen=True)
class FoundKey:
    """Where a text has a key."""

    start: int
    end: int
    kind: str  # for people: a name in SHAPES, "private key" or "known value"


def find_keys(text: str, known_values: Iterable[str] = ()) -> list[FoundKey]:
    """Where the text has a key, or one of the known values. In order, and never overlapping."""
    values = [value for value in known_values if len(value) >= SHORTEST_KNOWN_VALUE]
    found = [*_written_keys(text, values), *_split_keys(text, values)]
    merged: list[FoundKey] = []
    for key in sorted(found, key=lambda key: key.start):
        if merged and key.start < merged[-1].end:
            last = merged[-1]
            merged[-1] = FoundKey(last.start, max(last.end, key.end), last.kind)
        else:
            merged.append(key)
    return merged


def has_key(text: str) -> bool:
    return bool(find_keys(text))


def hide_keys(text: str, known_values: Iterable[str] = (), mark: str = "[key]") -> str:
    pieces = []
    position = 0
    for key in find_keys(text, known_values):
        pieces += [text[position : key.start], mark]
        position = key.end
    return "".join(pieces) + text[position:]


def _written_keys(text: str, values: list[str]) -> Iterator[FoundKey]:
    for value in values:
        for spelling in {value, value.replace("/", "\\/")}:  # JSON may escape a slash
            start = text.find(spelling)
            while start >= 0:
                yield FoundKey(start, start + len(spelling), "known value")
                start = text.find(spelling, start + len(spelling))
    for match in _PRIVATE_KEY.finditer(text):
        yield FoundKey(match.start(), match.end(), "private key")
    tail = _PRIVATE_KEY_TAIL.match(text)
    if tail:  # what follows a cut
        yield FoundKey(0, tail.end(), "private key")
    for word in _LONG_WORD.finditer(text):
        for match in _ANY_SHAPE.finditer(text, word.start(), word.end()):
            yield FoundKey(match.start(), match.end(), _kind(text, match.start(), word.end()))


def _kind(text: str, start: int, end: int) -> str:
    return next(name for name, pattern in _PATTERNS.items() if pattern.match(text, start, end))


def _split_keys(text: str, values: list[str]) -> Iterator[FoundKey]:
    """Keys that are whole only once the invisible parts are gone, as after `grep --color`."""
    gaps = []  # where each invisible part was, in the visible text
    removed = [0]  # how many characters were taken out before each gap, and after the last
    for part in _INVISIBLE.finditer(text):
        gaps.append(part.start() - removed[-1])
        removed.append(removed[-1] + len(part[0]))
    if not gaps:
        return
    for key in _written_keys(_INVISIBLE.sub("", text), values):
        start = key.start + removed[bisect_right(gaps, key.start)]
        end = key.end + removed[bisect_right(gaps, key.end - 1)]
        yield FoundKey(start, end, key.kind)
