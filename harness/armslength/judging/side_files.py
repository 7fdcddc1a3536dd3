"""The files of one side of a pair: finding them by address, and telling their types."""

import posixpath
from dataclasses import dataclass

from armslength.judging.judges_folder import INPUTS, JudgesFolder
from armslength.judging.links import candidate_paths
from armslength.results.judgements import OutputFile, Outputs, Pair

# Our own table, since the system's differs from one machine to the next.
MEDIA_TYPES = {
    "apng": "image/apng",
    "avif": "image/avif",
    "bmp": "image/bmp",
    "css": "text/css",
    "csv": "text/plain",
    "gif": "image/gif",
    "htm": "text/html",
    "html": "text/html",
    "ico": "image/x-icon",
    "jpeg": "image/jpeg",
    "jpg": "image/jpeg",
    "js": "text/javascript",
    "json": "application/json",
    "markdown": "text/markdown",
    "md": "text/markdown",
    "mjs": "text/javascript",
    "mp3": "audio/mpeg",
    "mp4": "video/mp4",
    "otf": "font/otf",
    "pdf": "application/pdf",
    "png": "image/png",
    "svg": "image/svg+xml",
    "ttf": "font/ttf",
    "txt": "text/plain",
    "wasm": "application/wasm",
    "wav": "audio/wav",
    "webm": "video/webm",
    "webp": "image/webp",
    "woff": "font/woff",
    "woff2": "font/woff2",
}


def media_type(path: str) -> str:
    extension = posixpath.splitext(path)[1].removeprefix(".").lower()
    return MEDIA_TYPES.get(extension, "application/octet-stream")


@dataclass(frozen=True)
class FoundFile:
    """The file that an address leads to, and the side that holds it, which may be the inputs."""

    owner: "SideFiles"
    file: OutputFile

    def read(self) -> bytes | None:
        return self.owner.read(self.file)


@dataclass(frozen=True)
class SideFiles:
    """The files of side A, side B or the inputs, and the address that they are served under."""

    folder: JudgesFolder
    pair: Pair
    side: str
    token: str

    @property
    def url(self) -> str:
        return f"/files/{self.token}/"

    @property
    def viewer_url(self) -> str:
        return f"/viewer/{self.token}/"

    @property
    def outputs(self) -> Outputs:
        if self.side == INPUTS:
            return self.pair.inputs
        for side, outputs in self.pair.sides.items():
            if side == self.side:
                return outputs
        return Outputs()

    @property
    def served(self) -> list[OutputFile]:
        """The files that are listed, and those that they load."""
        return [*self.outputs.files, *self.outputs.linked]

    def read(self, file: OutputFile) -> bytes | None:
        return self.folder.read(self.pair.id, self.side, file)

    def find_stored(self, stored: str) -> FoundFile | None:
        """By our own name for a file, since masking can give two files the same path."""
        for file in self.served:
            if file.stored == stored:
                return FoundFile(self, file)
        return None

    def find(self, path: str) -> FoundFile | None:
        """By the agent's name for a file, with the defaults that a web server would add."""
        paths = (path, posixpath.join(path, "index.html"), f"{path}.html")
        for file in self.served:
            if file.path in paths:
                return FoundFile(self, file)
        if self.side == INPUTS or path in self.outputs.deleted:
            return None
        # The agent also had the inputs that it did not change.
        inputs = SideFiles(self.folder, self.pair, INPUTS, self.token)
        return inputs.find(path)

    def follow(self, address: str, source: str) -> FoundFile | None:
        """The file that an address in the file `source` leads to."""
        for path in candidate_paths(address, source):
            found = self.find(path)
            if found:
                return found
        return None
