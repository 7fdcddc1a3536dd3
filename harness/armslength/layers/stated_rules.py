"""Which arms' layers ask for each rule. A study has one file of rules for all of its arms."""

from armslength.layers.parts import layer_files
from armslength.study.model import Arm, Study
from armslength.text_search import find_quote, plain_text

MAX_FILE_BYTES = 256 << 10  # a larger file is data, and no instruction


def stated_rules(study: Study) -> dict[str, list[str]]:
    """By arm, even one that a run leaves out: the rules whose text is in its layer."""
    if not study.rules.rule:
        return {}
    stated = {}
    for arm in study.arms.values():
        text = _layer_text(study, arm)
        stated[arm.name] = [rule.name for rule in study.rules.rule if find_quote(rule.text, text)]
    return stated


def _layer_text(study: Study, arm: Arm) -> str:
    texts = [arm.preamble]
    for files, home in {(arm.files, arm.home), *arm.by_task.values()}:
        for entry in layer_files(study.trees[files], study.trees[home]).values():
            if entry.size <= MAX_FILE_BYTES:
                texts.append(plain_text(entry.read()) or "")
    return "\n".join(texts)
