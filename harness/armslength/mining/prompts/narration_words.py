"""The words by which people mark the parts of a commit's message. They are English."""

import re

# The headings of sections that tell of the fix, or of nothing that the task is about.
OTHER_SECTION = re.compile(
    r"(?i)\b(fix(es)?|solution|(?<!breaking )change[sd]?|cause|implementation|approach|how|design"
    r"|details|tests?|testing|tested|verif\w+|validation|check\w*|notes?|files|follow.?ups?|scope"
    r"|review\w*|alternatives?|benchmarks?|performance|risks?|severity|related|references|docs"
    r"|screenshots?|documentation|disclosure|commits|coverage|credits?|ai)\b"
)
WANTED_SECTION = re.compile(
    r"(?i)\b(problem|bug|symptoms?|repro\w*|expected|motivation|summary|behaviou?r|usage"
    r"|what do these changes do)\b"
)
EDIT_VERB = (
    r"(?:switch|us|reus|replac|mov|extract|refactor|wrap|guard|call|invok|hoist|inlin|factor"
    r"|split|thread|plumb|wir|introduc|stor|track|cach|comput|check|swap|rework|rewrit|restructur"
    r"|simplif|consolidat|centrali[sz]|delegat|deriv|captur|initiali[sz]|defer|acquir|hold|clon"
    r"|cop|bump|renam|reorder|gat|rout|iterat|walk|cast|pin|regenerat|document|allocat|dedup\w*)"
    r"(?:e|es|ed|s|y|ies|ied|ped|ps)?"
)
TELLS_OF_THE_EDIT = re.compile(
    rf"(?i)^(?:(?:also|now|instead|so|then|we|i|this(?: \w+)?|it|just|\w+ly),? )*{EDIT_VERB} "
    r"|\b(?:the|this|my|our|a) (?:\w+ )?(?:fix|solution|patch|approach|workaround)\b"
    r"|\broot (?:cause|issue|problem)\b|^this fixes\b"
    r"|\b(?:fix|solve|address|resolve|achieve|implement)\w* (?:\w+ ){0,3}by\b"
    r"|\badd\w* (?:an?|the) (?:\S+ )?(?:goroutine|check|guard|mutex|lock|call|branch|wrapper)\b"
    r"|^(?:change|update)[sd]? .*\b(?:to|so) |^(?:this |return|keep)\w* .*\binstead\.?$"
    r"|^add\w* .* (?:to|in) (?:all|both|each|every)\b|\bdefensive"
    r"|\b(?:helpers?|refactor\w*|one-line\w*)\b"
    r"|\bnow (?:uses|calls|wraps|checks|stores|tracks|holds|delegates|goes through|takes)\b"
)
# What follows it says how, as in "Avoid a crash by checking for None".
HOW_CLAUSE = re.compile(r"(?i),? (?:by (?!default)\w+ing|(?:by|through) the use of)\b.*")
NAMES_THE_OLD_WAY = re.compile(r"(?:instead of|rather than) (?:\w+ )?(?:`|\w+[._(]\w)")
TELLS_OF_THE_PROCESS = re.compile(
    r"(?i)\b(?:(?:regression|unit|integration|new|existing|e2e|added|failing|the|all|a) tests?"
    r"|(?:add|updat|includ|extend)\w* (?:\S+ ){0,3}(?:tests?|docs|documentation|coverage)"
    r"|tests? (?:pass|cover|fail|assert|suite|case|plan)\w*|test_\w+|(?-i:Test[A-Z]\w+|CI)"
    r"|(?:go|cargo|pnpm|npm|yarn) (?:run )?(?:test|vet|clippy|fmt|lint)|pytest|mypy|pyright|ruff"
    r"|gofmt|lint(?:er|ing)?|clippy|changelog|changeset|readme|review(?:er|ers|ed)?|coderabbit\w*"
    r"|follow-?up|stacked on|squash\w*|rebas\w+"
    r"|cherry-pick\w*|supersedes|thanks|feel free|(?-i:PR)s?|pull request|co-authored|nitpicks?"
    r"|(?:generated|made|written|created|assisted) (?:with|by) \[?(?-i:[A-Z])\w*|ai-(?:\w+ed))\b"
    r"|^(?:tests?|tested|verified|docs)\b|^\W*(?:fix\w*|close\w*|resolve\w*|refs?|see|part of"
    r"|related(?: to)?)\W*(?:issue )?(?:[\w/.-]*#\d+|https?://\S+|[A-Z]+-\d+)[^a-z]*$"
)
FOLDED_PART = re.compile(r"(?is)<details>.*?(?:</details>|\Z)")
# The subject of one of the messages that a squash has joined.
SQUASHED_COMMIT = re.compile(r"(?:\A\n?|(?<=\n\n))\* \S.*(?=\n\n|\n?\Z)")
TYPE_PREFIX = re.compile(r"(?i)^(?:fix|feat|perf|bug(?:fix)?)(?:\([^)]*\))?!?: *")
REFERENCE = re.compile(r" ?\((?:(?:fixes |closes )?#\d+[, ]*)+\)")
