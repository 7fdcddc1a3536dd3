"""Whether a prompt that no model wrote says enough, and not too much."""

from armslength.mining import commit_messages, drop_reasons
from armslength.mining.drop_reasons import Dropped
from armslength.mining.prompts.code_change import CodeChange, words_in
from armslength.mining.prompts.free_prompt import FreePrompt
from armslength.text_search import squeeze

MIN_PROMPT_BYTES = 16  # of letters
MIN_QUOTED_LENGTH = 30  # a shorter line can be in a text by chance
MAX_QUOTED_LINES = 2
MAX_STATED = 12  # tests that need more dictate the whole design
# A title can ask for a small change. Each further line of the fix needs about half a word.
LINES_FOR_A_TITLE = 12
WORDS_FOR_A_LINE = 0.5
ENOUGH_WORDS = 60


def check_prompt(prompt: FreePrompt) -> None:
    """Raise Dropped if the tests would fail a developer who did what it asks, or it tells how."""
    needs = prompt.needs
    _check_private_names(prompt)
    if needs.unstated:
        raise Dropped(drop_reasons.LACKS_MESSAGE, f'"{needs.unstated[0]}"')
    if needs.count > MAX_STATED:
        raise Dropped(drop_reasons.NEEDS_TOO_MUCH, ", ".join(sorted(needs.names)))

    said = commit_messages.SAYS_NOTHING.sub("", prompt.prose)
    letters = "".join(filter(str.isalpha, said))
    wanted_words = (len(prompt.code.fix.lines) - LINES_FOR_A_TITLE) * WORDS_FOR_A_LINE
    is_thin = prompt.word_count < min(wanted_words, ENOUGH_WORDS)
    if is_thin or len(letters.encode()) < MIN_PROMPT_BYTES:
        raise Dropped(drop_reasons.SAYS_TOO_LITTLE)
    if quotes_fix(prompt.code, prompt.prose):
        raise Dropped(drop_reasons.QUOTES_FIX)


def quotes_fix(code: CodeChange, text: str) -> bool:
    squeezed = squeeze(text)
    lines = {line for line in map(squeeze, code.fix.lines) if len(line) >= MIN_QUOTED_LENGTH}
    quoted = [line for line in lines if line in squeezed]
    return bool(quoted) and (len(quoted) > MAX_QUOTED_LINES or len(quoted) == len(code.fix.lines))


def _check_private_names(prompt: FreePrompt) -> None:
    """Tests of private code fix the design. One such name can be stated, if its job is too."""
    private = prompt.needs.private
    if not private:
        return
    first, *others = private
    is_explained = prompt.summary_of(first) or first.definition.name in words_in(prompt.message)
    if others or not is_explained:
        names = sorted(each.definition.name for each in private)
        raise Dropped(drop_reasons.NEEDS_PRIVATE_NAME, ", ".join(names))
