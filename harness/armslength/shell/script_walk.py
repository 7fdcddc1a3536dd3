"""Follows a script as bash would, without executing any of it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from tree_sitter import Node

from armslength.shell.arguments import Words, program_name
from armslength.shell.expansion import Expander
from armslength.shell.here_documents import HereDocument
from armslength.shell.respelling import HERE_STRING, Respeller
from armslength.shell.shell_command import ShellCommand
from armslength.shell.shell_state import FAILING_EXIT, ShellState
from armslength.shell.syntax import (
    Pipeline,
    Stage,
    grouped_into_words,
    pipelines_of,
    source_of,
    statements_of,
)
from armslength.shell.touched_files import REMOVERS, files_from, files_of, wildcards_for
from armslength.shell.work_limit import WORD_COST, WorkLimit
from armslength.shell.wrappers import (
    commands_run_by_find,
    name_sought_by_find,
    script_run_by,
    scripts_run_by_python,
    with_input_of_xargs,
    wrapped_by,
)

MAX_SCRIPT = 1_000_000  # characters
MAX_CODE = 131_072  # without here-documents. Linux passes no longer argument to `bash -c`
MAX_ROUNDS = 20  # of a loop over literal words
KNOWN_STATUS = {"true": True, ":": True, "false": False}
BLOCKS = ("compound_statement", "do_group", "elif_clause", "else_clause")
BRANCHING = ("c_style_for_statement", "case_item", "case_statement", "while_statement")
DECLARATIONS = ("declaration_command", "variable_assignments")
ESCAPE_IN_DOCUMENT = re.compile(r"\\(?:\n|([$`\\]))")


@dataclass(frozen=True)
class KnownResult:
    """As much of a command's result as its text tells."""

    succeeds: bool | None = None
    output: str = ""


@dataclass
class Streams:
    """Where a command's input comes from, and where its output goes."""

    stdin: str = ""
    read: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    found: str = "*"  # the files that `{}` stands for


class ScriptWalk:
    """Goes through a script and notes each command.

    `decides` says whether the whole script's success would prove that of the part at hand.
    """

    def __init__(self, folder: str | None = "") -> None:
        self.commands: list[ShellCommand] = []
        self._state = ShellState(folder)
        self._documents: dict[str, HereDocument] = {}
        self._has_parsed_all = True
        self._is_in_condition = False
        self._limit = WorkLimit()
        self._expand = Expander(lambda: self._state.variables, self._output_of, self._limit)

    @property
    def folder(self) -> str | None:
        return self._state.folder

    @property
    def has_exited(self) -> bool:
        return self._state.has_exited

    @property
    def is_whole(self) -> bool:
        """Not if it stopped at a bound, or at what it took for a syntax error."""
        return self._has_parsed_all and not self._limit.was_reached

    def run_script(self, script: str, decides: bool) -> None:
        if not script or not self._limit.allows_more():
            return
        respeller = Respeller(script[:MAX_SCRIPT], self._documents)
        code = respeller.code()
        self._limit.spend(WORD_COST + len(code))
        statements, is_valid = statements_of(code[:MAX_CODE])
        fits = len(script) <= MAX_SCRIPT and len(code) <= MAX_CODE and respeller.has_reached_end
        self._has_parsed_all &= is_valid and fits
        self._run_block(statements, decides and is_valid and fits)

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        outer = self._state
        self._limit.spend(len(outer.variables) + len(outer.functions))
        self._state = outer.copy()
        yield
        self._state = outer

    @contextmanager
    def _branch(self) -> Iterator[None]:
        """For code that may not run: the folder after it is unknown, if it changes that."""
        folder, has_exited = self._state.folder, self._state.has_exited
        yield
        if self._state.has_exited:
            self._state.folder = folder
        elif self._state.folder != folder:
            self._state.folder = None
        self._state.has_exited = has_exited

    def _run_block(self, nodes: Sequence[Node], decides: bool) -> KnownResult:
        statements: list[Node] = []
        in_background = set()
        for node in nodes:
            if node.type == "&":
                in_background.add(len(statements))
            elif node.is_named and node.type != "comment":
                statements.append(node)
        result = KnownResult()
        for number, statement in enumerate(statements, start=1):
            pipelines = pipelines_of(statement)
            if number in in_background:
                with self._subshell():
                    self._run_list(pipelines, decides=False)
                continue
            if _exits_on_failure(pipelines[-1]):
                result = self._run_list(pipelines[:-1], decides)
                with self._subshell():
                    self._run_pipeline(pipelines[-1], decides=False)
                continue
            # `set -e` lets `a && b` fail at `a`.
            ends_if_failed = self._state.exits_on_error and len(pipelines) == 1
            ends_if_failed &= not self._is_in_condition
            is_last = number == len(statements)
            start = len(self.commands)
            result = self._run_list(pipelines, decides and (is_last or ends_if_failed))
            if ends_if_failed:
                self._require_success(pipelines[0], start)
        return result if len(statements) == 1 else KnownResult(result.succeeds)

    def _run_list(self, pipelines: list[Pipeline], decides: bool) -> KnownResult:
        alternatives = [place for place, each in enumerate(pipelines) if each.operator == "||"]
        last_alternative = max(alternatives, default=-1)
        outer_needs = self._state.needs
        start = len(self.commands)
        result = self._run_pipeline(pipelines[0], decides and not alternatives)
        for place, pipeline in enumerate(pipelines[1:], start=1):
            runs_after = pipeline.operator == "&&"
            proves = decides and place > last_alternative
            if runs_after:
                self._require_success(pipelines[place - 1], start)
            else:
                self._state.needs = outer_needs
            start = len(self.commands)
            if result.succeeds == runs_after:
                result = self._run_pipeline(pipeline, proves)
            elif result.succeeds is None and runs_after:
                has_exited = self._state.has_exited
                self._run_pipeline(pipeline, proves)
                self._state.has_exited = has_exited
            elif result.succeeds is None:
                with self._branch():
                    self._run_pipeline(pipeline, proves)
        self._state.needs = outer_needs
        return result if len(pipelines) == 1 else KnownResult(result.succeeds)

    def _require_success(self, pipeline: Pipeline, start: int) -> None:
        """What follows runs only if it succeeded. Its commands are those from `start` on."""
        places = range(start, len(self.commands))
        if places and not pipeline.is_negated:
            deciding = len(pipeline.stages) if self._state.pipefail else 1
            self._state.needs = tuple(places[-deciding:])

    def _run_pipeline(self, pipeline: Pipeline, decides: bool) -> KnownResult:
        decides = decides and not pipeline.is_negated
        was_in_condition = self._is_in_condition
        self._is_in_condition |= pipeline.is_condition  # there, bash ignores `set -e`
        result = KnownResult()
        if len(pipeline.stages) == 1:
            result = self._run_stage(pipeline.stages[0], "", decides)
        else:
            for stage in pipeline.stages:
                counts = self._state.pipefail or stage is pipeline.stages[-1]
                with self._subshell():
                    result = self._run_stage(stage, result.output, decides and counts)
        self._is_in_condition = was_in_condition
        return KnownResult() if pipeline.is_negated else result

    def _run_stage(self, stage: Stage, stdin: str, decides: bool) -> KnownResult:
        self._limit.spend(WORD_COST)
        if self._state.has_exited or not self._limit.allows_more():
            return KnownResult()
        decides = decides and not self._state.may_have_succeeded
        folder = self._state.folder
        result = KnownResult()
        with self._limit:
            words, streams = self._expand_stage(stage, stdin)
            if words:
                return self._run_command(words, streams, decides)
            if stage.node and stage.node.type != "command":
                result = self._run_compound(stage.node, decides)
        if streams.read or streams.written:  # `{ a; b; } > file` ends as `: > file` does
            command = self._command(((":",),), folder, streams, decides=False)
            if command.read or command.written or command.may_write:
                self.commands.append(command)
        return result

    def _command(
        self, forms: tuple[Words, ...], folder: str | None, streams: Streams, decides: bool
    ) -> ShellCommand:
        read, written = files_of(with_input_of_xargs(forms), streams.stdin)
        written = [*streams.written, *written]
        edited = streams.written if program_name(forms[-1][0]) in REMOVERS else written
        return ShellCommand(
            words=forms[0],
            wrapped=forms[1:],
            folder=folder,
            read=files_from(folder, [*streams.read, *read]),
            written=files_from(folder, written),
            decides_status=decides,
            may_write=wildcards_for(folder, edited, streams.found),
            needs=self._state.needs,
        )

    def _expand_stage(self, stage: Stage, stdin: str) -> tuple[Words, Streams]:
        parts = []
        if stage.node and stage.node.type == "command":
            parts = stage.node.children
        streams = Streams(stdin)
        arguments = []
        for node in (*parts, *stage.redirects):
            if node.type == "file_redirect":
                arguments += self._redirect(node, streams)
            elif node.type == "variable_assignment":
                self._expand.joined(node.children_by_field_name("value"))
            else:
                arguments.append(node)
        return self._expand.words(arguments), streams

    def _redirect(self, node: Node, streams: Streams) -> list[Node]:
        """Returns the words after the target, which the grammar takes for further targets."""
        operator, *rest = [part for part in node.children if part.type != "file_descriptor"]
        if operator.type.endswith("-") or not rest:
            return rest
        parts = grouped_into_words(rest)[0]
        target = self._expand.joined(parts)
        if target.startswith(HERE_STRING):
            streams.stdin = target.removeprefix(HERE_STRING)
        elif target in self._documents:
            document = self._documents[target]
            streams.stdin = document.text
            self._limit.spend(len(document.text))
            if document.is_expanded:
                streams.stdin = ESCAPE_IN_DOCUMENT.sub(r"\1", document.text)
            for script in document.substitutions():
                with self._subshell():
                    self.run_script(script, decides=False)
        elif operator.type == "<":
            streams.read.append(target)
        elif not (operator.type.endswith("&") and target.isdigit()):
            streams.written.append(target)
        return rest[len(parts) :]

    def _run_command(self, words: Words, streams: Streams, decides: bool) -> KnownResult:
        if words[0] == "[":  # a condition, as `[[` is
            return KnownResult()
        if words[0] in self._state.functions:
            body = self._state.functions[words[0]]
            with self._subshell():
                self._state.variables["@"] = " ".join(words[1:])
                self._state.variables.update((str(n), word) for n, word in enumerate(words[:10]))
                return self._run_stage(Stage(body), streams.stdin, decides)
        forms = (words, *wrapped_by(words))
        inner = forms[-1]
        self.commands.append(self._command(forms, self._state.folder, streams, decides))
        for command in commands_run_by_find(inner):
            with self._subshell():
                self._run_command(command, Streams(found=name_sought_by_find(inner)), decides=False)
        for script in scripts_run_by_python(inner, streams.stdin):
            with self._subshell():
                self._state.variables = {}
                self.run_script(script, decides=False)
        self._run_inner_script(inner, streams.stdin, decides)
        self._state.run_builtin(words)
        output = "" if streams.written else _known_output(words, streams.stdin)
        return KnownResult(KNOWN_STATUS.get(words[0]), output)

    def _run_inner_script(self, words: Words, stdin: str, decides: bool) -> None:
        script = script_run_by(words, stdin)
        if words[0] == "eval":
            self.run_script(script, decides)
        elif script:
            with self._subshell():
                self._state.exits_on_error = self._state.pipefail = False
                self._state.run_builtin(("set", *(word for word in words if word != script)))
                self.run_script(script, decides and words[0] != "trap")

    def _run_compound(self, node: Node, decides: bool) -> KnownResult:
        if node.type == "subshell":
            with self._subshell():
                return self._run_block(node.children, decides)
        if node.type in BLOCKS:
            return self._run_block(node.children, decides)
        if node.type == "function_definition":
            body = node.child_by_field_name("body")
            if body:
                self._state.functions[source_of(node.child_by_field_name("name"))] = body
        elif node.type == "variable_assignment":
            value = self._expand.joined(node.children_by_field_name("value"))
            self._state.variables[source_of(node.child_by_field_name("name"))] = value
        elif node.type == "for_statement":
            self._run_loop(node)
        elif node.type == "if_statement":
            self._run_if(node)
        elif node.type in DECLARATIONS:
            self._run_block(node.children, decides=False)
        elif node.type in BRANCHING:
            with self._branch():
                self._run_block(node.children, decides=False)
        else:
            self._expand.value(node)
        return KnownResult()

    def _run_if(self, node: Node) -> None:
        parts = node.children
        then = next((place for place, part in enumerate(parts) if part.type == "then"), 0)
        others = [part for part in parts if part.type in ("elif_clause", "else_clause")]
        holds = self._run_block(parts[:then], decides=False).succeeds
        branches = []
        if holds is not False:
            branches.append([part for part in parts[then:] if part not in others])
        if holds is not True:
            branches += [[other] for other in others]
        for branch in branches:
            with self._branch():
                self._run_block(branch, decides=False)

    def _run_loop(self, node: Node) -> None:
        name = source_of(node.child_by_field_name("variable"))
        values = self._expand.words(node.children_by_field_name("value"))
        if not 0 < len(values) <= MAX_ROUNDS:
            values = (f"${name}",)
        for value in values:
            self._state.variables[name] = value
            with self._branch():
                self._run_block(node.children_by_field_name("body"), decides=False)

    def _output_of(self, substitution: Node) -> str:
        with self._subshell():
            return self._run_block(substitution.children, decides=False).output


def _exits_on_failure(pipeline: Pipeline) -> bool:
    """The end of `a || exit 1`."""
    command = source_of(pipeline.stages[0].node)
    fails = command in ("exit", "exit $?") or FAILING_EXIT.fullmatch(command)
    return pipeline.operator == "||" and bool(fails)


def _known_output(words: Words, stdin: str) -> str:
    """It matters where it is fed to a shell, or names a program: `$(which python)`."""
    if words == ("cat",):
        return stdin
    if program_name(words[0]) in ("echo", "which"):
        return " ".join(words[1:])
    return ""
