"""A task's prompt, made with no model from what its commit and its tests say."""

import re
from functools import cached_property
from textwrap import indent

from armslength.languages.names import STRING, CaseTitle
from armslength.mining import commit_messages
from armslength.mining.history import Change
from armslength.mining.prompts import narration_words
from armslength.mining.prompts.code_change import CodeChange, words_in
from armslength.mining.prompts.examples import Examples, code_of, find_examples
from armslength.mining.prompts.narration import SENTENCE_END, Narration
from armslength.mining.prompts.needs import NeededDefinition, Needs, find_needs
from armslength.text_search import squeeze

MAX_BODY_CHARACTERS = 2000  # the symptom comes first, and the rest drifts towards the fix
MAX_COMMENT_CHARACTERS = 280
MAX_DOCUMENTATION_SENTENCES = 3
MIN_TITLE_WORDS = 3
MAX_TITLES = 20
COUNTED_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")
LONG_WORD = re.compile(r"\w{5,}")
WORD_IN_A_NAME = re.compile(r"OAuth|[A-Z]+s?(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
DECLARES_ONLY = re.compile(r"(import|from|(pub )?use|package|export \{)\s|#\[|@")
STATES_A_WISH = re.compile(r"\b(must|should|never)\b")
TEST_LEAD = re.compile(
    r"(?i)^(?:regression(?: test)?(?: for \S+)?[:.]? *|(?:tests?|verif(?:y|ies)|ensures?|checks?"
    r"|asserts?|confirms?|pins?|covers?)(?: that)? )"
)


class FreePrompt:
    """The commit's words without its account of the fix, and what its tests need beside them."""

    def __init__(self, change: Change, code: CodeChange) -> None:
        self._change = change
        self.code = code

    @cached_property
    def text(self) -> str:
        parts = ["Make this change to the project:", self.subject, self.body]
        if self.changelog:
            parts += ["Its changelog entry:", self.changelog]
        cases = self._cases_with_examples()
        if cases:
            parts += ["Cases to get right:", _listed(cases)]
        parts.append(self.interface)
        return "\n\n".join(filter(None, parts)) + "\n"

    @property
    def message(self) -> str:
        """What is left of the commit's own words."""
        return "\n".join([self.subject, self.body, self.changelog])

    @cached_property
    def prose(self) -> str:
        """All that it says about behaviour."""
        summaries = map(self.summary_of, self.needs.definitions)
        return "\n".join([self.message, *self.cases, *summaries])

    @property
    def word_count(self) -> int:
        """Of different words. In a script with no spaces, each letter counts."""
        return len(set(COUNTED_WORD.findall(self.prose.lower())))

    @property
    def squashed_commits(self) -> int:
        return len(narration_words.SQUASHED_COMMIT.findall(self._change.message))

    @cached_property
    def needs(self) -> Needs:
        suffixes = {file.path.rpartition(".")[2] for file in self.code.sources}
        history = self._change.history
        return find_needs(
            self.code, lambda texts: history.words_in(self._change.parent, texts, suffixes)
        )

    @cached_property
    def narration(self) -> Narration:
        signatures = [each.definition.signature for each in self.needs.definitions]
        stated = words_in(*signatures, *self.needs.keys, *self.needs.messages)
        return Narration(self.code, stated, self.needs.names | set(self.needs.keys))

    @cached_property
    def subject(self) -> str:
        """It stays even if it says how, since often nothing else says what."""
        subject = self.description.partition("\n")[0]
        subject = narration_words.REFERENCE.sub("", narration_words.HOW_CLAUSE.sub("", subject))
        return "" if self.narration.quotes_source(subject) else subject

    @property
    def subject_says_how(self) -> bool:
        if narration_words.NAMES_THE_OLD_WAY.search(self.subject):
            return True
        return self.narration.narrates(self.subject.rpartition(": ")[2])

    @cached_property
    def body(self) -> str:
        body = narration_words.SQUASHED_COMMIT.sub("", self.description.partition("\n")[2])
        body = self.narration.removed_from(body)
        while len(body) > MAX_BODY_CHARACTERS and "\n\n" in body:
            body = body.rpartition("\n\n")[0]
        if body.count("```") % 2:
            body = body.rpartition("```")[0].rstrip()
        return body

    @cached_property
    def changelog(self) -> str:
        entry = self.narration.removed_from(commit_messages.changelog_entry(self._change))
        entry = self._without_other_entries(entry)
        is_repeated = words_in(entry.lower()) <= words_in(self.description.lower())
        return "" if is_repeated and self.subject else entry

    @cached_property
    def cases(self) -> list[str]:
        """What the new tests say that they check, where they say it in a sentence."""
        cases = list(dict.fromkeys(filter(None, map(self._case, self.code.titles))))
        groups = {case.partition(": ")[0] for case in cases if ": " in case}
        return [case for case in cases if case not in groups][:MAX_TITLES]

    @cached_property
    def examples(self) -> Examples:
        return find_examples(self.code, "\n".join([self.prose, self.interface]))

    @cached_property
    def logic(self) -> set[str]:
        """The different lines of the fix that are left to work out."""
        given = words_in(*(each.definition.signature for each in self.needs.definitions))
        lines = [line for line in self.code.fix.lines if not DECLARES_ONLY.match(line)]
        return {line for line in lines if len(words_in(STRING.sub("", line)) - given) > 1}

    @cached_property
    def interface(self) -> str:
        """The names and the texts that the tests need."""
        parts = []
        if self.needs.definitions:
            lines = list(map(self._declaration, self.needs.definitions))
            parts += ["Use these names and signatures:", _listed(lines)]
        texts = [*self.needs.keys, *self.needs.messages]
        if texts:
            parts += ["Use these exact texts:", _listed(list(map(_as_code, texts)))]
        return "\n\n".join(parts)

    @cached_property
    def description(self) -> str:
        return commit_messages.description(self._change)

    def summary_of(self, needed: NeededDefinition) -> str:
        """The start of a new definition's documentation."""
        definition = needed.definition
        if not needed.is_new:
            return ""
        summary = squeeze(definition.documentation.partition("\n\n")[0].partition("\n@")[0])
        sentences = SENTENCE_END.split(summary)[:MAX_DOCUMENTATION_SENTENCES]
        return self.narration.removed_from(" ".join(sentences))

    def _without_other_entries(self, changelog: str) -> str:
        """A commit may also write up earlier changes, which its task must not ask for."""
        own = words_in(self.description.lower(), *self.code.fix.lines, *self.code.new_tests.lines)
        entries = changelog.split("\n")
        if not all(entry.startswith("- ") for entry in entries):
            return changelog
        related = [each for each in entries if own.intersection(LONG_WORD.findall(each.lower()))]
        return "\n".join(related or entries)

    def _cases_with_examples(self) -> list[str]:
        with_examples = []
        for (_, test), excerpts in self.examples.by_test.items():
            case = (self._case(test) or as_words(test.title)) if test else "other results"
            with_examples.append(f"{case}\n{_as_block(code_of(excerpts))}")
        shown = self.examples.text
        tests = [test for _, test in self.examples.by_test if test]
        rows = [test for test in self.code.titles if f'"{test.title}"' in shown]
        covered = set(map(self._case, [*tests, *rows]))
        return [case for case in self.cases if case not in covered] + with_examples

    def _case(self, test: CaseTitle) -> str:
        title = as_words(test.title)
        comment = TEST_LEAD.sub("", squeeze(test.comment.partition("\n\n")[0]))
        first, *later = SENTENCE_END.split(comment)
        if not STATES_A_WISH.search(first):  # then it may only tell of the circumstances
            both = " ".join([first, *list(filter(STATES_A_WISH.search, later))[:1]])
            first = both if len(both) <= MAX_COMMENT_CHARACTERS else first
        comment = self.narration.removed_from(first)
        if self.narration.names_inner_code(title):
            title = ""
        if len(comment.split()) >= MIN_TITLE_WORDS and len(comment) <= MAX_COMMENT_CHARACTERS:
            says_more = words_in(title.lower()) - words_in(comment.lower())
            return f"{title}: {comment}" if len(says_more) > 1 else comment
        if test.group and title:
            title = f"{as_words(test.group)}: {title}"
        return title if len(title.split()) >= MIN_TITLE_WORDS else ""

    def _declaration(self, needed: NeededDefinition) -> str:
        definition = needed.definition
        line = f"{_as_code(definition.signature)}, in "
        if definition.owner:
            line += f"`{definition.owner}` of "
        line += needed.path
        summary = self.summary_of(needed)
        return f"{line}. {summary}" if summary else line


def as_words(title: str) -> str:
    """A test's title, which may be a function's name."""
    if " " in title:
        return squeeze(title)
    if title.islower():
        return squeeze(title.replace("_", " "))
    words = WORD_IN_A_NAME.findall(title)
    return " ".join(word.lower() if word.istitle() else word for word in words)


def _as_code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _as_block(code: str) -> str:
    """Under an item of a list."""
    fence = "`" * max([2, *map(len, re.findall("`+", code))]) + "`"
    return indent(f"{fence}\n{code}\n{fence}", "  ")


def _listed(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
