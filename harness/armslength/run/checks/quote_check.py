"""Before a run: the layers still say what the rules quote."""

from itertools import chain

from armslength.errors import first_few
from armslength.layers.stated_rules import stated_rules
from armslength.run.progress import Progress
from armslength.study.model import Study


def warn_of_lost_quotes(study: Study, progress: Progress) -> None:
    stated = set(chain.from_iterable(stated_rules(study).values()))
    lost = [rule.name for rule in study.rules.rule if rule.text and rule.name not in stated]
    if lost:
        progress.warn(
            f"no layer has the words that these rules quote: {first_few(lost)}. They are checked "
            "all the same. If the layer has changed, correct their 'text' or remove them"
        )
