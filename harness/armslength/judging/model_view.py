"""One side of a pair as a model sees it: a line of JSON for each file, with images attached."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from armslength.gateway.wire.wire_values import PDF, Attachment
from armslength.judging.judges_folder import INPUTS, JudgesFolder
from armslength.results.judgements import OutputFile, Outputs

# These limits are for each side, and for the inputs.
MAX_CHARACTERS = 80_000
MAX_ATTACHMENTS = 6
MAX_PAGES = 30
MAX_ATTACHED_BYTES = 7_000_000  # three times this fits in the providers' 32 MB, as base64
MAX_ATTACHMENT_BYTES = 3_500_000
SIGNATURES = {
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
    rb"%PDF-": PDF,
}
ATTACHABLE_TYPES = frozenset(SIGNATURES.values())
GIF_FRAME = b"\x00\x21\xf9\x04"


@dataclass
class _ViewItem:
    """One line of JSON, and the attachment that follows it."""

    fields: dict[str, Any]
    attachment: Attachment | None = None


class ModelView:
    """What a model is sent of one side, or of the inputs, and whether that is only part of it."""

    def __init__(
        self,
        folder: JudgesFolder,
        pair_id: str,
        side: str,
        outputs: Outputs,
        attachable_types: Collection[str],
    ) -> None:
        self.is_partial = False
        self._attachable_types = attachable_types
        self._items: list[_ViewItem] = []
        if side != INPUTS:
            self._items.append(_ViewItem({"final_message": True, "text": outputs.answer}))
        for file in outputs.files:
            self._items.append(self._file_item(file, folder.read(pair_id, side, file)))
        self._cut_long_texts()
        if outputs.deleted or outputs.more_files:
            rest = {"deleted": outputs.deleted, "more_files_not_shown": outputs.more_files}
            self._items.append(_ViewItem(rest))
        if outputs.more_files:
            self.is_partial = True

    @property
    def parts(self) -> list[str | Attachment]:
        parts: list[str | Attachment] = []
        for item in self._items:
            parts.append(json_line(item.fields))
            if item.attachment:
                parts.append(item.attachment)
        return parts

    def _file_item(self, file: OutputFile, content: bytes | None) -> _ViewItem:
        fields: dict[str, Any] = {"file": file.path, "bytes": file.size}
        media_type = _attachable_type(content or b"")
        if not media_type:
            if file.diff:
                return _ViewItem({**fields, "is_diff": True, "text": file.diff})
            if content is not None and b"\0" not in content:
                return _ViewItem({**fields, "text": content.decode(errors="replace")})
        elif content:
            attachment = Attachment(media_type, content)
            if self._can_attach(attachment):
                fields["attached_below"] = True
                if media_type == "image/gif" and content.count(GIF_FRAME) > 1:
                    fields["animated_but_only_first_frame_shown"] = True
                    self.is_partial = True
                return _ViewItem(fields, attachment)
        self.is_partial = True
        return _ViewItem({**fields, "not_shown": True})

    def _can_attach(self, new: Attachment) -> bool:
        attachments = [item.attachment for item in self._items if item.attachment]
        attachments.append(new)
        return (
            new.media_type in self._attachable_types
            and len(new.content) <= MAX_ATTACHMENT_BYTES
            and len(attachments) <= MAX_ATTACHMENTS
            and sum(len(each.content) for each in attachments) <= MAX_ATTACHED_BYTES
            and sum(each.pages for each in attachments) <= MAX_PAGES
        )

    def _cut_long_texts(self) -> None:
        """The short texts stay whole, and the long ones get equal shares of what is left."""
        with_text = [item.fields for item in self._items if "text" in item.fields]
        with_text.sort(key=lambda fields: len(fields["text"]))
        characters_left = MAX_CHARACTERS
        for number, fields in enumerate(with_text):
            share = characters_left // (len(with_text) - number)
            text = fields["text"]
            if len(text) > share:
                fields["text"] = text[:share]
                fields["characters_cut"] = len(text) - share
                self.is_partial = True
            characters_left -= len(fields["text"])


def json_line(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False).encode(errors="replace").decode() + "\n"


def _attachable_type(content: bytes) -> str | None:
    for signature, media_type in SIGNATURES.items():
        if re.match(signature, content):
            return media_type
    return None
