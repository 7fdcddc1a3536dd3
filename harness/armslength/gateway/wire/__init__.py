"""The model APIs that the gateway understands. To add one, write its file and list it here.

A request's path decides its format, and so where it goes and how its tokens are counted. Its body
and its answer are shown to every format, because proxies that translate between APIs mix them,
and because an agent must not be able to hide something in another API's shape.
"""

from collections.abc import Mapping

from armslength.gateway.wire.anthropic_messages import MessagesFormat
from armslength.gateway.wire.google_content import ContentFormat
from armslength.gateway.wire.openai_chat import ChatFormat
from armslength.gateway.wire.openai_responses import ResponsesFormat
from armslength.gateway.wire.wire_format import WireFormat

# In the order in which they are asked. A request goes to the first format that accepts it.
WIRE_FORMATS: tuple[WireFormat, ...] = (
    MessagesFormat(),
    ContentFormat(),
    ResponsesFormat(),
    ChatFormat(),
)
PROVIDERS = {wire_format.provider.name: wire_format.provider for wire_format in WIRE_FORMATS}


def format_for(method: str, path: str, headers: Mapping[str, str]) -> WireFormat | None:
    """None for a request that is not forwarded: the key could also read files and batches."""
    for wire_format in WIRE_FORMATS:
        if method == "POST" and wire_format.is_model_call(path):
            return wire_format
        if wire_format.is_free_call(method, path, headers):
            return wire_format
    return None


def key_headers() -> set[str]:
    """Each header in which some provider takes its key."""
    headers: set[str] = set()
    for provider in PROVIDERS.values():
        headers.update(provider.key_headers)
    return headers


def key_parameters() -> set[str]:
    """Each parameter of a query in which some provider takes its key."""
    parameters: set[str] = set()
    for provider in PROVIDERS.values():
        parameters.update(provider.key_parameters)
    return parameters
