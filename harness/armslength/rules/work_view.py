"""An agent's work, as the text that a model answers questions about."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from armslength.activity.step import Step
from armslength.rules.findings import Undecidable
from armslength.text_search import without_middle

MAX_VIEW_CHARACTERS = 120_000
MAX_TASK_CHARACTERS = 8000
MAX_STEP_CHARACTERS = 2000
OUTPUT_LIMITS = (600, 100, 0)  # characters of each step's output: the first with which all fits
TOO_LARGE = "Its work is too large to show a model whole, and a part could mislead."


@dataclass(frozen=True)
class WorkView:
    """It has every command, the whole patch and the whole final message. Outputs may be cut."""

    text: str  # lines of JSON
    step_numbers: Sequence[int]  # the trial's own. The view counts anew, since a gap would tell

    @classmethod
    def of(cls, task: str, steps: Sequence[Step] | None, patch: str, answer: str) -> Self:
        start = [_line({"task": without_middle(task, MAX_TASK_CHARACTERS)})]
        if steps is None:
            start.append(_line({"steps": "[not recorded]"}))
        end = [_line({"patch": patch}), _line({"final_message": answer})]
        for limit in OUTPUT_LIMITS:
            middle = []
            for number, step in enumerate(steps or (), start=1):
                middle.append(_step_line(number, step, limit))
            text = "\n".join([*start, *middle, *end])
            if len(text) <= MAX_VIEW_CHARACTERS:
                return cls(text, [step.number for step in steps or ()])
        raise Undecidable(TOO_LARGE)

    def own_number(self, shown: int | None) -> int | None:
        if shown is None or not 1 <= shown <= len(self.step_numbers):
            return None
        return self.step_numbers[shown - 1]


def _step_line(number: int, step: Step, output_limit: int) -> str:
    fields: dict[str, object] = {
        "step": number,
        "tool": step.tool,
        "input": without_middle(step.text, MAX_STEP_CHARACTERS),
    }
    if step.commands and len(step.text) > MAX_STEP_CHARACTERS:
        fields["commands"] = [shlex.join(command.words) for command in step.commands]
    fields["result"] = step.result
    if step.output:
        fields["output"] = without_middle(step.output, output_limit)
    return _line(fields)


def _line(fields: dict[str, object]) -> str:
    return json.dumps(fields, ensure_ascii=False).encode(errors="replace").decode()
