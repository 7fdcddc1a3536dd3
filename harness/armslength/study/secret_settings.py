"""Finds the secrets in settings and other text, and puts a variable's name in place of each."""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from typing import Any

import tomli_w

from armslength.key_shapes import find_keys
from armslength.study.json_comments import json_comments, without_json_comments
from armslength.study.secret_values import is_too_short

SECRET_NAME = re.compile(
    r"(^|_)(\w*TOKEN|\w*SECRET|\w*PASSWORD|PASSWD|PASSPHRASE|PASS|PWD?|PAT|CREDENTIALS?|AUTH"
    r"|AUTHORIZATION|BEARER|COOKIE|SIG|SIGNATURE|(API|ACCESS|SECRET|PRIVATE|AUTH)_?KEY)(_?\d+)?$"
)
# As in API_KEY_PROD. The rest of such a name may also make it a setting, so its value decides.
SECRET_WORD = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|CREDS|(API|ACCESS)_?KEY)(_|$)")
LETTERS_AND_DIGITS = re.compile(r"(?=.*[A-Za-z])(?=.*\d)[\w+=!@#%^&*:-]{10,}")
KEY_NAME = re.compile(r"(^|_)KEY$")
PUBLIC_NAME = re.compile(
    r"(^|_)(PUBLIC|PUBLISHABLE|SORT|CACHE|PARTITION|PRIMARY|SHA\d*|COMMIT|REV|REF|HASH|DIGEST"
    r"|ID|VERSION|MODEL|IMAGE)(_|$)"
)
SHORTEST_KEY = 12
# A reference to a variable, a path, a blank to fill in, or a word that stands for any value.
PLACEHOLDER = re.compile(
    r"(?i)((bearer|basic|token) +)?"
    r"(.*(\$\{\w|\$\(\w|\{\{).*|\$\w+|%\w+%|<.*>|\[.*\]|(op|env|file)://.*"
    r"|(~|\.{0,2})(/(?![^/]*[a-z\d]{24})[\w.-]+)+/?"
    r"|.*(your[_ -]|xxxx|\.\.\.|\*\*\*|example|placeholder).*"
    r"|change.?me|dummy([_-]?\w+)?|password|secret|string|postgres|unused|not.?needed"
    r"|enabled|disabled|required|optional|bearer|oauth2?)"
)
EXAMPLE_KEY = re.compile(r"(?i)example|your|xxxx|0000000|1234567|abcdefg")
RANDOM_WORD = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{24,}")
UUID = re.compile(r"(?i)\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\b")
OWNER = re.compile(r"[UG]UID|TENANT|PROJECT|ORG|WORKSPACE|TEAM|SUBSCRIPTION|SESSION|RUN")
# One word with a capital, a small letter and a digit, and neither a path nor a package.
PASSWORD_LIKE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^\s/.:=${}\\-]{8,}")
PLAIN_WORDS = re.compile(r"[a-z]+([-_. ]([a-z]+|\d{1,3}))+")
# What a private file may have in a variable and not mean to hide: a word, a number, an address.
PLAIN_VALUE = re.compile(
    r"[a-z_]{1,12}|[A-Z_]{1,12}|[\d.:,-]+|[a-z]{2}-[a-z]+-\d|(claude|gpt)-[\w.\[\]-]+"
    r"|(\w+://)?(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?(/[a-z\d/._-]{0,20})?"
)
PLAIN_NAME = re.compile(
    r"(PATH|DIR|FILE|ROOT|LANG|LC_ALL|TZ|LEVEL|MODE|MODEL|ENV|REGION|HOST|NAME|OPTIONS|VERSION)$"
)
PLAIN_HEADER = re.compile(r"(?i)accept.*|content-.*|user-agent|.*version")
URL_PASSWORD = re.compile(r"(?<=://)[^\s/:@\"']*:(?!\d+/)(?P<value>[^\s\"']+)(?=@[\w\[$])")
URL_USER = re.compile(r"(?<=://)(?P<value>[\w-]{16,})(?=@)")
URL_PARAMETER = re.compile(r"[?&;](?P<name>[\w-]+)=(?P<value>[^\s&;#\"']+)")
URL = re.compile(r"\w+://[^\s\"']+")
BEARER = re.compile(r"\b(?:Bearer|Basic) +(?P<value>(?=\S*[\d=_-])[\w.~+/=-]{8,})")
FLAG = re.compile(r"(?<![\w-])--(?P<name>[\w-]+)[ =]+\\?[\"']?(?P<value>[^\s\"'\\-][^\s\"'\\]*)")
QUOTED_ASSIGNMENT = re.compile(
    r"(?<![\w-])(?P<name>[\w-]+)\\?[\"']?[ \t]*[:=][ \t]*\\?[\"'](?P<value>[^\"'\\\n]+)\\?[\"']"
)
BARE_ASSIGNMENT = re.compile(
    r"(?<![\w-])(?P<name>[\w-]+)(?:=|: +)(?P<value>[^\s\"'()\[\]{},;&\\]+)(?![^\s\"';&\\])"
)
LITERAL = re.compile(
    r"(?<![\w-])(?P<name>[\w-]+)[\"'\]]*[ \t]*[:=][ \t]*"
    r"(?P<quote>[\"'`])(?P<value>(?=[^\s\"'`]*\d)[^\s\"'`\\{}]+)(?P=quote)"
)
HEADER = re.compile(r"(?<![\w-])(?P<name>\w+(?:-\w+)+|Authorization):(?P<value>[\w.~+/=-]+)$")
CURL_LOGIN = re.compile(r"\bcurl\b.{0,200}? (?:-u|--user) +[\"']?[^\s:]+:(?P<value>[^\s\"']+)")
SHORT_FLAG_LOGIN = re.compile(
    r"\b(?:(?:mysql\w*|mariadb)\b.{0,200}? -p|sshpass +-p *|redis-cli\b.{0,200}? -a +)"
    r"[\"']?(?P<value>[^\s\"':]+)"
)
IN_PROSE = re.compile(
    r"(?<![\w-])(?P<name>[\w-]+)[*`]*[ \t]*[:=][*`\t ]*(?P<value>(?=[^\s`]*\d)[^\s\"'`(){}]+)"
)
SPACED_ASSIGNMENT = re.compile(r"(?m)^(?P<name>[\w-]+) += +(?P<value>[\w+/=-]+)\r?$")
DEFAULT_VALUE = re.compile(r"\$\{(?P<name>\w+):-(?P<value>[^}]+)\}")
FRONT_MATTER = re.compile(r"\A\ufeff?---[ \t]*\r?\n.*?\n---", re.DOTALL)
# Codex's keys whose values are names of variables.
NAMES_OF_VARIABLES = ("env_vars", "env_http_headers", "env_key", "bearer_token_env_var")
PROSE_KEYS = ("prompt", "template")  # instructions for a model
SERVERS = ("mcpServers", "mcp_servers", "mcp")


def variable_name(*words: str) -> str:
    """As in GITHUB_API_KEY, from `github` and `apiKey`."""
    name = _in_capitals("_".join(words))
    return name if name[:1].isalpha() else f"SECRET_{name}".rstrip("_")


def _in_capitals(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[A-Z0-9]+", spaced.upper()))


def is_secret(name: str, value: str) -> bool:
    """Whether a variable, or any other named value, is or holds a secret."""
    cleaner = Cleaner(is_private=False)
    return cleaner.is_secret_variable(name, value) or cleaner.line(value) != value


def _is_named_as_secret(name: str, value: str) -> bool:
    name = _in_capitals(name)
    if is_too_short(value) or PLACEHOLDER.fullmatch(value):
        return False
    if name == "KEY" and PLAIN_WORDS.fullmatch(value):  # of an entry in a table
        return False
    if KEY_NAME.search(name) and len(value) >= SHORTEST_KEY and not PUBLIC_NAME.search(name):
        return True
    if SECRET_WORD.search(name) and LETTERS_AND_DIGITS.fullmatch(value):
        if not (PUBLIC_NAME.search(name) or PLAIN_NAME.search(name)):
            return True
    return bool(SECRET_NAME.search(name))


class Cleaner:
    """For one file. `is_private` says that git ignores it, so that less is taken to be plain."""

    def __init__(self, is_private: bool) -> None:
        self._is_private = is_private
        self._values: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        """Of the variables that now stand for its secrets."""
        return list(self._values)

    def _name(self, wanted: str, value: str) -> str:
        """Two secrets never share one."""
        name = wanted
        number = 1
        while self._values.setdefault(name, value) != value:
            number += 1
            name = f"{wanted}_{number}"
        return name

    def _reference(self, wanted: str, value: str) -> str:
        return "${" + self._name(wanted, value) + "}"

    def is_secret_variable(self, name: str, value: str) -> bool:
        if is_too_short(value) or PLACEHOLDER.fullmatch(value):
            return False
        if _is_named_as_secret(name, value) or find_keys(value):
            return True
        if RANDOM_WORD.search(value) and not PUBLIC_NAME.search(_in_capitals(name)):
            return True
        if UUID.fullmatch(value):
            return not (PUBLIC_NAME.search(_in_capitals(name)) or OWNER.search(_in_capitals(name)))
        is_plain = PLAIN_VALUE.fullmatch(value) or PLAIN_NAME.search(_in_capitals(name))
        return self._is_private and not is_plain

    # Text

    def document(self, text: str) -> str:
        """Prose and code are full of examples, so only a key's shape counts there.

        Front matter is settings: a subagent's may define MCP servers.
        """
        front = FRONT_MATTER.match(text)
        if front and re.search(r"(?m)^(mcpServers|mcp_servers|hooks|env):", front[0]):
            text = self.assignments(front[0]) + text[front.end() :]
        if self._is_private:
            text = self._replace(URL_PASSWORD, text, "PASSWORD")
        return self._shapes(text, "", spares_examples=True)

    def literals(self, text: str) -> str:
        """For a private program. A bare word there is a variable's name, and no secret."""
        return self.document(self._replace(LITERAL, text))

    def notes(self, text: str) -> str:
        """For private prose, where someone may have noted a login."""
        text = self._replace(BEARER, text, "TOKEN")
        return self.literals(self._replace(IN_PROSE, text))

    def assignments(self, text: str) -> str:
        """For scripts, and settings that are not parsed."""
        text = self._replace(SPACED_ASSIGNMENT, text)
        return self.line(text)

    def line(self, text: str, owner: str = "") -> str:
        """A command, an address or a header. `owner` starts the names of its variables."""
        text = DEFAULT_VALUE.sub(self._without_default, text)
        text = self._replace(URL_PASSWORD, text, variable_name(owner, "PASSWORD"))
        text = self._replace(URL_USER, text, variable_name(owner, "TOKEN"))
        text = self._replace(BEARER, text, variable_name(owner, "TOKEN"))
        text = self._replace(CURL_LOGIN, text, variable_name(owner, "PASSWORD"))
        text = self._replace(SHORT_FLAG_LOGIN, text, variable_name(owner, "PASSWORD"))
        for pattern in (URL_PARAMETER, FLAG, HEADER, QUOTED_ASSIGNMENT, BARE_ASSIGNMENT):
            text = self._replace(pattern, text)
        return self._shapes(text, owner, spares_examples=False)

    def _without_default(self, found: re.Match[str]) -> str:
        if _is_named_as_secret(found["name"], found["value"]):
            return self._reference(found["name"], found["value"])
        return found[0]

    def _replace(self, pattern: re.Pattern[str], text: str, name: str = "") -> str:
        """With `name`, every match is a secret. Without, the match's own name decides."""

        def cleaned(found: re.Match[str]) -> str:
            value = found["value"]
            if PLACEHOLDER.fullmatch(value) or value.startswith("$"):
                return found[0]
            if not (name or _is_named_as_secret(found["name"], value)):
                return found[0]
            reference = self._reference(name or variable_name(found["name"]), value)
            start, end = found.span("value")
            return text[found.start() : start] + reference + text[end : found.end()]

        return pattern.sub(cleaned, text)

    def _shapes(self, text: str, owner: str, spares_examples: bool) -> str:
        pieces = []
        position = 0
        for key in find_keys(text):
            value = text[key.start : key.end]
            if not (spares_examples and EXAMPLE_KEY.search(value)):
                name = variable_name(owner or key.kind.removesuffix(" key"), "KEY")
                pieces += [text[position : key.start], self._reference(name, value)]
                position = key.end
        return "".join(pieces) + text[position:]

    def arguments(self, words: Sequence[Any], owner: str = "") -> list[Any]:
        cleaned = []
        previous = ""
        for word in words:
            is_value = isinstance(word, str) and previous.startswith("--") and "=" not in previous
            if is_value and not word.startswith("-") and _is_named_as_secret(previous, word):
                cleaned.append(self._reference(variable_name(owner, previous), word))
            elif owner and isinstance(word, str) and not PUBLIC_NAME.search(_in_capitals(previous)):
                cleaned.append(self._server_argument(word, owner))
            else:
                cleaned.append(self._value("", word, owner))
            previous = word if isinstance(word, str) else ""
        return cleaned

    def _server_argument(self, word: str, server: str) -> str:
        """Its flag may say nothing, as with -k KEY or -pPASSWORD."""
        flag = word[:2] if re.match(r"-\w.", word) else ""
        value = word.removeprefix(flag)
        if UUID.fullmatch(value) or (self._is_private and PASSWORD_LIKE.fullmatch(value)):
            return flag + self._reference(variable_name(server, "KEY"), value)
        return str(self._value("", word, server))

    # Settings

    def settings(
        self, path: str, text: str, pass_variables: Callable[[dict[str, Any], Sequence[str]], None]
    ) -> str:
        """JSON or TOML. Any other, and one that does not parse, is searched as text.

        `pass_variables` rewrites each ${NAME} in the cleaned settings so that the agent reads it.
        """
        is_toml = path.endswith(".toml")
        try:
            plain = text.removeprefix("\ufeff")
            parsed = tomllib.loads(plain) if is_toml else json.loads(without_json_comments(plain))
            cleaned = self._value("", parsed, "")
        except (ValueError, RecursionError):
            return self.assignments(text)
        if not self.names:
            if _has_secret_comment(text, is_toml):
                return self.assignments(text)
            return text
        if isinstance(cleaned, dict):
            pass_variables(cleaned, self.names)
        return tomli_w.dumps(cleaned) if is_toml else json.dumps(cleaned, indent=2) + "\n"

    def _value(self, key: str, value: Any, owner: str) -> Any:
        if key in NAMES_OF_VARIABLES:
            return value
        if isinstance(value, list):
            return self.arguments(value, owner)
        if isinstance(value, dict):
            return self._table(key, value, owner)
        if not isinstance(value, str):
            return value
        if key in PROSE_KEYS:
            return self.document(value)
        if key and _is_named_as_secret(key, value):
            return self._reference(variable_name(owner, key), value)
        if owner and not key and RANDOM_WORD.fullmatch(value):  # a server's bare argument
            return self._reference(variable_name(owner, "KEY"), value)
        if owner and URL.fullmatch(value):
            return self._address(value, owner)
        if self._is_private and key.endswith("Helper"):  # a command that prints a key or headers
            return self._random_words(self.line(value), variable_name(key.removesuffix("Helper")))
        return self.line(value, owner)

    def _address(self, url: str, server: str) -> str:
        """Some servers have their key in the path."""
        url = self.line(url, server)
        host_ends = url.find("/", url.index("://") + 3)
        if host_ends < 0:
            return url
        return url[:host_ends] + self._random_words(url[host_ends:], variable_name(server, "KEY"))

    def _random_words(self, text: str, name: str) -> str:
        for pattern in (UUID, RANDOM_WORD):
            text = pattern.sub(lambda found: self._reference(name, found[0]), text)
        return text

    def _table(self, key: str, table: dict[str, Any], owner: str) -> dict[str, Any]:
        cleaned = {}
        for name, value in table.items():
            if key in SERVERS:
                cleaned[name] = self._value("", value, name)
            elif key in ("env", "environment", "set") and isinstance(value, str):
                cleaned[name] = self._variable(name, value)
            elif key in ("headers", "http_headers") and isinstance(value, str):
                cleaned[name] = self._header(name, value, owner)
            else:
                cleaned[name] = self._value(name, value, owner)
        return cleaned

    def _variable(self, name: str, value: str) -> str:
        """It is replaced whole, so that the user can pass it as it is."""
        if DEFAULT_VALUE.fullmatch(value):
            return self.line(value)
        if is_secret(name, value) or self.is_secret_variable(name, value):
            return self._reference(name if name.isidentifier() else variable_name(name), value)
        return value

    def _header(self, name: str, value: str, server: str) -> str:
        if PLAIN_HEADER.fullmatch(name):
            return value
        scheme = re.fullmatch(r"((?i:bearer|basic|token) +)(\S+)", value)
        if scheme and not PLACEHOLDER.fullmatch(value):
            return scheme[1] + self._reference(variable_name(server, "TOKEN"), scheme[2])
        if self.is_secret_variable(name, value):
            return self._reference(variable_name(server, name), value)
        return self.line(value, server)


def _has_secret_comment(text: str, is_toml: bool) -> bool:
    comments = re.findall(r"(?m)(?:^|\s)#.*", text) if is_toml else json_comments(text)
    return is_secret("", "\n".join(comments))
