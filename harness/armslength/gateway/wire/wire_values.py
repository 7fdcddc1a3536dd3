"""The values that wire formats read and write, in terms that belong to no API."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

PDF = "application/pdf"
PAGES_OF_A_COMPRESSED_PDF = 10  # a guess, since its list of pages cannot be seen
BYTES_PER_PICTURE = 9000  # the bytes of text that cost about as much as an image or a page

ItemKind = Literal["tool_call", "tool_result", "from_model"]


@dataclass(frozen=True)
class ServiceTier:
    """What changes a request's price, beside its model."""

    name: str | None = None  # None is the standard one
    is_us_only: bool = False

    @property
    def label(self) -> str | None:
        if not self.is_us_only:
            return self.name
        return f"{self.name}, US only" if self.name else "US only"


STANDARD_TIER = ServiceTier()


@dataclass(frozen=True)
class ToolCall:
    """A tool call for the scripted model to make."""

    name: str
    arguments: Mapping[str, object] | str  # text is for a tool that takes no JSON
    namespace: str | None = None


@dataclass(frozen=True)
class RecordedCall:
    """A tool call in a stored request."""

    id: str
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class RecordedResult:
    """A tool's result in a stored request."""

    call_id: str
    output: object  # any JSON
    failed: bool | None


@dataclass(frozen=True)
class ErrorCodes:
    """Regular expressions for a provider's error codes in lower case, by what they mean."""

    bad_key: tuple[str, ...] = ()
    refusal: tuple[str, ...] = ()
    bad_request: tuple[str, ...] = ()
    overload: tuple[str, ...] = ()  # these may match any part of a code


@dataclass(frozen=True)
class Attachment:
    """An image or a PDF that is sent with a question."""

    media_type: str
    content: bytes

    @property
    def pages(self) -> int:
        if self.media_type != PDF:
            return 1
        return len(re.findall(rb"/Type\s*/Page\b", self.content)) or PAGES_OF_A_COMPRESSED_PDF

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()


@dataclass(frozen=True)
class ModelQuestion:
    """What the harness itself asks a model."""

    instructions: str
    parts: list[str | Attachment]

    @property
    def size(self) -> int:
        """In bytes, as if it were all text."""
        size = len(self.instructions.encode())
        for part in self.parts:
            if isinstance(part, str):
                size += len(part.encode())
            else:
                size += BYTES_PER_PICTURE * part.pages
        return size


@dataclass(frozen=True)
class Subscription:
    """A plan whose token only the provider's own agent may use."""

    variable: str
    token_prefix: str
    agent: str
