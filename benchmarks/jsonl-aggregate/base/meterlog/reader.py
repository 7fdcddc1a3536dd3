"""Reading log files."""

from .events import parse_event


class LogReader:
    """Reads the events between two days, and counts the lines that it has to skip."""

    def __init__(self, since=None, until=None):
        self.since = since
        self.until = until
        self.skipped = 0

    def _wanted(self, event):
        if self.since is not None and event.day < self.since:
            return False
        return self.until is None or event.day <= self.until

    def _events(self, path):
        with open(path, "rb") as lines:
            for line in filter(bytes.strip, lines):
                try:
                    event = parse_event(line.decode("utf-8"))
                except ValueError:
                    self.skipped += 1
                    continue
                if self._wanted(event):
                    yield event

    def read(self, path):
        """Return one event for each request in a file."""
        anonymous = []
        requests = {}
        for event in self._events(path):
            if event.request_id:
                requests[event.request_id] = event
            else:
                anonymous.append(event)
        return anonymous + list(requests.values())
