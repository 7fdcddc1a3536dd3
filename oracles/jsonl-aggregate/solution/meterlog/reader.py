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
                yield event

    def read(self, paths):
        """Return one event for each request in the files: its highest revision."""
        anonymous = []
        requests = {}
        for path in paths:
            for event in self._events(path):
                key = (event.account, event.request_id)
                if not event.request_id:
                    anonymous.append(event)
                elif key not in requests or event.revision > requests[key].revision:
                    requests[key] = event
        # A correction can move a request to another day, so the range is applied last.
        return [event for event in [*anonymous, *requests.values()] if self._wanted(event)]
