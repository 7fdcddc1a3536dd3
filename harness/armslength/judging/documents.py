"""The words that a reader could find in a file of any kind. The file is untrusted."""

import html
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from armslength.text_search import plain_text

MAX_UNPACKED_BYTES = 32 << 20
MAX_PARTS = 2000
MAX_PAGES = 200
MAX_DEPTH = 2  # a document in an archive
TAG = re.compile(r"<[^<>]*>")
PRINTABLE_RUN = re.compile(rb"[ -~]{8,}")
# Where compressed data starts in a PDF, and in a PNG's text chunk.
COMPRESSED = re.compile(rb"stream\r?\n(?=x)|zTXt[^\0]{1,79}\0\0")


def texts_in(content: bytes, depth: int = 0) -> Iterator[str]:
    """Of text, markup, PDFs, and zip files such as docx, xlsx and pptx. No image is read."""
    text = plain_text(content)
    if text is not None:
        yield text
        if "<" in text or "&" in text:
            # A tag may stand between two words, or in the middle of one.
            yield html.unescape(TAG.sub("", text))
            yield html.unescape(TAG.sub(" ", text))
        return
    # Without the NULs, this also finds UTF-16.
    yield b"\n".join(PRINTABLE_RUN.findall(content.replace(b"\0", b""))).decode()
    if content.startswith(b"%PDF"):
        yield from _pdf_texts(content)
    if depth < MAX_DEPTH:
        parts = _zip_members(content) if content.startswith(b"PK") else _inflated(content)
        for part in parts:
            yield from texts_in(part, depth + 1)


def _zip_members(content: bytes) -> Iterator[bytes]:
    room = MAX_UNPACKED_BYTES
    # A damaged or encrypted archive raises errors of many types.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(content)) as archive:
        smallest_first = sorted(archive.infolist(), key=lambda member: member.file_size)
        for member in smallest_first[:MAX_PARTS]:
            # The other methods unpack with no limit on memory.
            if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                with archive.open(member) as file:
                    part = file.read(room)
                room -= len(part)
                yield part


def _inflated(content: bytes) -> Iterator[bytes]:
    room = MAX_UNPACKED_BYTES
    starts = [found.end() for found in islice(COMPRESSED.finditer(content), MAX_PARTS)]
    if content.startswith(b"\x1f\x8b"):
        starts = [0]
    for start in starts:
        try:
            zlib_or_gzip = zlib.decompressobj(32 + zlib.MAX_WBITS)
            part = zlib_or_gzip.decompress(memoryview(content)[start:], room)
        except zlib.error:
            continue
        yield part
        room -= len(part)
        if not room:
            return


def _pdf_texts(content: bytes) -> Iterator[str]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    with suppress(Exception):  # a damaged PDF raises errors of many types
        reader = pypdf.PdfReader(io.BytesIO(content))
        for page in islice(reader.pages, MAX_PAGES):
            yield page.extract_text()
        yield str(reader.metadata)
