"""A drafted rule's example, in the forms that a real trial's work has."""

from pydantic import BaseModel, Field

from armslength.activity.file_changes import AddedLine, FileChange
from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.rules.work_view import WorkView
from armslength.shell.script_parser import commands_in

MAX_STEPS = 20


class MadeUpStep(BaseModel):
    """One thing that the agent of an example does."""

    run: str = ""
    fails: bool = False
    changes: str = ""  # a file that the command writes
    edit: str = ""
    adds: list[str] = []
    read: str = ""
    say: str = ""

    def as_step(self, number: int) -> Step:
        tool = "edit" if self.edit else "read"
        step = Step(
            number=number,
            turn=number,
            tool="shell" if self.run else tool,
            text=self.run or self.edit or self.read,
            result="failed" if self.fails else "succeeded",
            read=(self.read,) if self.read else (),
            edited=(self.edit,) if self.edit else (),
        )
        return step.with_commands(tuple(commands_in(self.run)))


class MadeUpWork(BaseModel):
    """An example in which a rule is kept, or one in which it is broken."""

    steps: list[MadeUpStep] = Field(min_length=1, max_length=MAX_STEPS)

    def activity(self) -> Activity:
        steps: list[Step] = []
        added: dict[str, list[str]] = {}
        answer = ""
        for made_up in self.steps:
            answer = made_up.say or answer
            step = made_up.as_step(len(steps) + 1)
            if step.text:
                steps.append(step)
            for path in filter(None, {*step.edited, made_up.changes}):
                added.setdefault(path, []).extend("\n".join(made_up.adds).splitlines())
        changes = []
        for path, lines in added.items():
            numbered = tuple(AddedLine(*each) for each in enumerate(lines, start=1))
            changes.append(FileChange(path, added=numbered))
        return Activity(steps, changes, answer)

    def view(self) -> WorkView:
        activity = self.activity()
        lines = []
        for change in activity.changes or ():
            lines.append(f"+++ b/{change.path}")
            lines += [f"+{line.text}" for line in change.added]
        task = "An ordinary change to the project's code."
        return WorkView.of(task, activity.steps, "\n".join(lines), activity.answer)
