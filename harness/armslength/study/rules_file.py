"""rules.toml: what a layer asks of the agent, in a form that can be checked."""

from pydantic import Field

from armslength.study.config import Config, Text

RULES_FILE = "rules.toml"


class Rule(Config):
    """One thing that a layer asks for, and how to tell whether the agent did it."""

    name: str
    text: str = Field(default="", description="As the layer words it.")
    when_changed: list[Text] = []
    when_ran: list[Text] = []
    ran: list[Text] = []
    never_ran: list[Text] = []
    changed: list[Text] = []
    never_changed: list[Text] = []
    added: Text | None = None
    never_added: Text | None = None
    check: Text | None = None
    ask: Text | None = None
    after_last_edit: bool = False


class UncheckedRule(Config):
    """Something that a layer asks for, and that no rule here checks."""

    text: str
    reason: str


class RulesFile(Config):
    """A study's rules.toml, or a repository's .armslength-rules.toml."""

    drafted_by: str | None = Field(default=None, description="The model that wrote this file.")
    not_rules: list[str] = Field(default=[], description="Facts and pointers: they ask nothing.")
    unchecked: list[UncheckedRule] = []
    rule: list[Rule] = []
