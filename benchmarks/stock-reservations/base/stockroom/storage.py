"""In-memory stand-ins for the production stores."""

import json


class JournalUnavailable(Exception):
    """The journal could not be reached. Nothing was written."""


class Journal:
    """An append-only list of JSON records."""

    def __init__(self):
        self._lines = []

    def append(self, records):
        self._lines += [json.dumps(record) for record in records]

    def read(self, after=0):
        return [json.loads(line) for line in self._lines[after:]]

    def __len__(self):
        return len(self._lines)


class SnapshotStore:
    """Holds the newest snapshot, as text."""

    def __init__(self):
        self._text = None

    def save(self, text):
        self._text = text

    def load(self):
        return self._text
