"""Which files are a project's source, in any language: what is left once the rest is ruled out."""

import posixpath
import re
from collections.abc import Iterable

from armslength.agents import all_places

NOT_CODE = frozenset(
    """adoc bin bmp cfg conf csv dat diff env eot gemspec gif gradle gz ico in ini ipynb jar jpeg
    jpg json json5 jsonc jsonl lock log map markdown md mdc mdx mo mod mp3 mp4 org otf out patch
    pdf pem plist png po pot properties rdoc rst snap sum svg tex toml tsv ttf txt wasm webp woff
    woff2 xml yaml yml zip""".split()
)
NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\.|(vendor|third_party|node_modules|dist|generated)/)|\.min\.\w+$"
    r"|^(docs?|examples?|samples?|benchmarks?)/"
)
TEST = re.compile(
    r"(^|/)((tests?|specs?|t|__tests__|testdata|fixtures)/|test_)"
    r"|([._-](tests?|spec)|[a-z](Tests?|Spec))\.\w+$|\.Tests?/"
)


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].removeprefix(".").lower()


def sources_among(paths: Iterable[str]) -> list[str]:
    sources = []
    for path in paths:
        suffix = suffix_of(path)
        if not suffix or suffix in NOT_CODE or all_places().is_for_agents(path):
            continue
        if not (NOT_THE_PRODUCT.search(path) or TEST.search(path)):
            sources.append(path)
    return sources
