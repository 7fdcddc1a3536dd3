"""A run in Markdown, short enough for a pull request."""

import re
from collections.abc import Sequence

from armslength.report.numbers import dollars, figure
from armslength.report.sections.advice import next_step
from armslength.report.sections.caveats import caveats
from armslength.report.sections.verdicts import findings, title
from armslength.report.sections.worth import worth
from armslength.report.terminal import plain
from armslength.results.records import Results


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~$@!])", r"\\\1", " ".join(plain(text).split()))


def _table(*rows: Sequence[str]) -> str:
    lines = ["| " + " | ".join(map(_text, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def brief(results: Results, notes: Sequence[str], failures: Sequence[str]) -> str:
    blocks = [f"## armslength{': failed' * bool(failures)}"]
    blocks += [f"**Failed:** {_text(failure)}" for failure in failures]
    if results.trials:
        blocks += map(_text, (title(results), *findings(results), *worth(results)))
        rows = (
            [arm.arm, str(arm.graded), figure(arm.oracle_rate, "%"), dollars(arm.cost_usd)]
            + [figure(arm.checks.get(name), "%") for name in results.checks]
            for arm in results.arms
        )
        blocks.append(_table(["Arm", "Graded", "Oracle pass", "Cost", *results.checks], *rows))
        blocks += map(_text, caveats(results))
    parts = [
        (arm, part.name, part.state.replace("_", " "), f"{part.tokens:,}")
        for arm, layer in results.layers.items()
        for part in layer
        if part.kind != "file"
    ]
    if parts:
        blocks.append(
            _table(("Arm", "Part", "Reached the model", "Tokens in each request"), *parts)
        )
    blocks += map(_text, notes)
    if results.trials:
        blocks.append(f"**Next:** {_text(next_step(results))}")
    return "\n\n".join(blocks) + "\n"
