"""rules.toml: what a layer asks of the agent, in a form that can be checked."""

import posixpath
import re
import shlex
from typing import Annotated, Any, Self

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from armslength import trees
from armslength.errors import InputError
from armslength.study.config import CHECK_NAME, Config, is_empty
from armslength.study.parsing import toml_table, validated
from armslength.trees import Entry, Tree

RULES_FILE = "rules.toml"
REPOSITORY_RULES_FILE = ".armslength-rules.toml"
RULE_SCRIPTS = "checks/.for-rules"  # laid over the files that `check` rules run on, and no others
MAX_RULES = 200
DECIDING_KEYS = (
    "ran",
    "never_ran",
    "changed",
    "never_changed",
    "added",
    "never_added",
    "check",
    "ask",
    "always_with",
    "never_with",
    "always_in",
    "read",
    "never_edited",
    "answered",
)
# Each key that only refines others, and those of which it needs one.
GOES_WITH = {
    "after_last_edit": ("ran",),
    "before_first_edit": ("ran", "read"),
    "succeeded": ("ran",),
    "in_files": ("added", "never_added", "when_added"),
    "always_with": ("when_ran",),
    "never_with": ("when_ran",),
    "always_in": ("when_ran",),
}
SHELL_OPERATORS = frozenset("();<>|&")
BARE_EXTENSION = re.compile(
    r"""\.(c|cc|cpp|cs|css|csv|dart|ex|go|h|hpp|html|ini|ipynb|java|[cm]?[jt]sx?|json|kt|lock|lua|md
    |mdx|php|proto|pyi?|rb|rs|rst|scala|scss|sh|sql|svelte|swift|tf|toml|txt|vue|xml|ya?ml|zig)""",
    re.VERBOSE,
)
MAX_FAULTS_SHOWN = 5


def _rule_name(name: str) -> str:
    if not re.fullmatch(CHECK_NAME, name):
        raise ValueError("a rule's name has up to 40 letters, digits, hyphens and underscores")
    return name


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank. Fill it in, or remove the key")
    return text


def _first_words(command: str) -> str:
    """Anything more would never match, and the rule would seem to be always kept or broken."""
    try:
        words = shlex.split(command)
    except ValueError:
        raise ValueError(f"{command!r} has an unfinished quote or escape. Close it") from None
    lexer = shlex.shlex(command, punctuation_chars=True)
    if "\n" in command.strip() or any(SHELL_OPERATORS.issuperset(token) for token in lexer):
        raise ValueError(
            f"{command!r} is more than one plain command. Give only a command's first words, "
            'such as "git push". If two commands must both run, write a rule for each'
        )
    if "`" in command:
        raise ValueError(f"{command!r} would match nothing. Leave out the backticks")
    if any(word.endswith(",") for word in words):
        raise ValueError(f"{command!r} looks like several commands. Give each its own quotes")
    if "=" in words[0]:
        raise ValueError(f"{command!r} starts by setting a variable. Start at the program's name")
    if any(word.endswith("*") for word in words):
        raise ValueError(
            f"{command!r} has a wildcard. Give only a command's first words: any others may follow"
        )
    return command


def _gitignore_pattern(pattern: str) -> str:
    if pattern.startswith(("./", "../")):
        raise ValueError(f'{pattern!r} would match nothing. Start from the root, as in "/src/"')
    if BARE_EXTENSION.fullmatch(pattern):
        raise ValueError(f'{pattern!r} matches only a file of that very name. Write "*{pattern}"')
    if re.search(r", |,\*|\{.*,.*\}", pattern):
        raise ValueError(f"{pattern!r} looks like several patterns. Give each its own quotes")
    try:
        has_meaning = any(each.include is not None for each in patterns_of([pattern]).patterns)
    except (ValueError, re.error):
        has_meaning = False
    if not has_meaning:
        raise ValueError(f'{pattern!r} is no gitignore pattern. Write one like "*.py" or "docs/"')
    return pattern


def _includes_something(patterns: list[str]) -> list[str]:
    if all(pattern.startswith("!") for pattern in patterns):
        raise ValueError('a pattern with ! only takes files away. Put one such as "*" before it')
    return patterns


def _regular_expression(expression: str) -> str:
    import regex  # late: most commands need none

    if "\b" in expression:
        raise ValueError("in double quotes, \\b is a backspace. Use 'single quotes'")
    if "\n" in expression:
        raise ValueError("it has a line break. Write the expression on one line")
    try:
        regex.compile(expression)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(
            f"{expression!r:.80} is no regular expression: {error}. Put a backslash before any "
            "of ()[]{}*+?. that stands for itself"
        ) from None
    return expression


def _as_list(value: object) -> object:
    if value == []:
        raise ValueError("the list is empty. Fill it in, or remove the key")
    return [value] if isinstance(value, str) else value


def _one_expression(value: object) -> object:
    if isinstance(value, list):
        raise ValueError("give one regular expression, with no brackets: join several with |")
    return value


def patterns_of(lines: list[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(lines)


def _key(default: object, description: str) -> Any:
    """A key that is left out of stored documents unless it is set."""
    return Field(default=default, exclude_if=is_empty, description=description)


Words = Annotated[str, AfterValidator(_not_blank)]
Expression = Annotated[Words, AfterValidator(_regular_expression), BeforeValidator(_one_expression)]
Commands = Annotated[
    list[Annotated[Words, AfterValidator(_first_words)]],
    BeforeValidator(_as_list, json_schema_input_type=list[str] | str),
]
Patterns = Annotated[
    list[Annotated[Words, AfterValidator(_gitignore_pattern)]],
    AfterValidator(_includes_something),
    BeforeValidator(_as_list, json_schema_input_type=list[str] | str),
]


class Rule(Config):
    """One thing that a layer asks for, and how to tell whether the agent did it.

    It has one deciding key. It comes up where all of its `when_` keys hold. Commands are given by
    their first words, files by gitignore patterns, and text by regular expressions.
    """

    name: Annotated[str, AfterValidator(_rule_name)]
    text: str = _key("", "As the layer words it.")

    when_changed: Patterns = _key([], "It comes up if the agent changed such a file.")
    when_ran: Commands = _key([], "It comes up if the agent ran one of these.")
    when_added: Expression | None = _key(None, "It comes up if the agent added such a line.")

    ran: Commands = _key([], "Kept if the agent ran one of these, or tried to.")
    never_ran: Commands = _key([], "Kept if it ran none of these.")
    changed: Patterns = _key([], "Kept if it changed, added or deleted such a file.")
    never_changed: Patterns = _key([], "Kept if it changed no such file.")
    added: Expression | None = _key(None, "Kept if a line that it added matches.")
    never_added: Expression | None = _key(None, "Kept if no line that it added matches.")
    check: Words | None = _key(None, "Kept if this shell command exits 0 on its files.")
    ask: Words | None = _key(None, "Kept if a model answers yes to this question.")
    always_with: Expression | None = _key(None, "Kept if each command of `when_ran` matches.")
    never_with: Expression | None = _key(None, "Kept if no command of `when_ran` matches.")
    always_in: Patterns = _key([], "Kept if each command of `when_ran` ran in such a folder.")
    read: Patterns = _key([], "Kept if it read such a file.")
    never_edited: Patterns = _key([], "Kept if it edited no such file by hand. A generator may.")
    answered: Expression | None = _key(None, "Kept if its final message matches.")

    after_last_edit: bool = _key(False, "With `ran`: after its last edit, of `when_changed` files.")
    before_first_edit: bool = _key(False, "With `ran` or `read`: before its first such edit.")
    succeeded: bool = _key(False, "With `ran`: the command must also exit 0.")
    in_files: Patterns = _key([], "Only lines that were added to such files count.")

    @property
    def deciding_key(self) -> str:
        return next(key for key in DECIDING_KEYS if getattr(self, key))

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        deciding = [key for key in DECIDING_KEYS if getattr(self, key)]
        if not deciding:
            raise ValueError(f"nothing decides it. Add one of: {', '.join(DECIDING_KEYS)}")
        if len(deciding) > 1:
            raise ValueError(
                f"it has both '{deciding[0]}' and '{deciding[1]}'. Write a rule for each"
            )
        for key, needed in GOES_WITH.items():
            if getattr(self, key) and not any(getattr(self, other) for other in needed):
                others = " or ".join(f"'{other}'" for other in needed)
                raise ValueError(f"'{key}' goes only with {others}. Add that, or remove '{key}'")
        if self.after_last_edit and self.before_first_edit:
            raise ValueError(
                "it has both 'after_last_edit' and 'before_first_edit'. Write a rule for each"
            )
        return self


class UncheckedRule(Config):
    """Something that a layer asks for, and that no rule here checks."""

    text: str
    reason: str


class RulesFile(Config):
    """A study's rules.toml, or a repository's .armslength-rules.toml."""

    drafted_by: str | None = _key(None, "The model that wrote this file.")
    not_rules: list[str] = _key([], "Facts and pointers: they ask nothing.")
    unchecked: list[UncheckedRule] = _key([], "What the layer asks for, and no rule checks.")
    rule: list[Rule] = []

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len(self.rule) > MAX_RULES:
            raise ValueError(
                f"it has {len(self.rule)} rules. Keep the {MAX_RULES} or fewer that matter most: "
                "each further rule makes a verdict on the others harder to reach"
            )
        seen = set()
        for rule in self.rule:
            if rule.name.lower() in seen:
                raise ValueError(f"two rules are named '{rule.name}'. Rename one")
            seen.add(rule.name.lower())
        return self

    @property
    def asked(self) -> list[str]:
        """The names of its `ask` rules."""
        return [rule.name for rule in self.rule if rule.ask]

    @property
    def check_commands(self) -> dict[str, str]:
        """Those of its `check` rules, by name."""
        return {rule.name: rule.check for rule in self.rule if rule.check}


def parse_rules(file_name: str, content: bytes) -> RulesFile:
    """An error names each faulty rule."""
    wrong_header = InputError(
        f"{file_name}: start each rule with the line [[rule]], with two pairs of brackets."
    )
    if re.search(rb"(?m)^\[rules?\]\s*$", content):  # twice, it is not even TOML
        raise wrong_header
    table = toml_table(file_name, content)
    rules = table.get("rule", [])
    is_list = isinstance(rules, list) and all(isinstance(rule, dict) for rule in rules)
    if "rules" in table or "name" in table or not is_list:
        raise wrong_header
    faults = []
    for number, rule in enumerate(rules, start=1):
        name = f"{rule['name']!r:.50}" if "name" in rule else number
        try:
            validated(f"{file_name}, rule {name}", rule, Rule)
        except InputError as error:
            faults.append(str(error))
    if len(faults) > MAX_FAULTS_SHOWN:
        faults[MAX_FAULTS_SHOWN:] = [f"In all, {len(faults)} rules have a fault."]
    if faults:
        raise InputError("\n".join(faults))
    return validated(file_name, table, RulesFile)


def is_rule_input(path: str) -> bool:
    """Of a study's inputs. No agent meets these, and no grade rests on them."""
    return path in (RULES_FILE, RULE_SCRIPTS) or path.startswith(f"{RULE_SCRIPTS}/")


def rule_inputs_in(inputs: Tree) -> dict[str, Entry]:
    return {path: entry for path, entry in trees.files(inputs).items() if is_rule_input(path)}


def with_rule_inputs(inputs: Tree, rule_inputs: Tree) -> dict[str, Entry]:
    """In place of those that it has."""
    others = {path: entry for path, entry in inputs.items() if not is_rule_input(path)}
    if RULE_SCRIPTS in inputs:  # its parent may be there for it alone
        others.pop(posixpath.dirname(RULE_SCRIPTS), None)
    return trees.overlay(others, rule_inputs)
