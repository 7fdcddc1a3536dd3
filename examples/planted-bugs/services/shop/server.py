"""A small shop and its back office. Each browser gets data of its own, known by a cookie."""

import json
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from http.cookies import SimpleCookie
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

SAVE_S, EXPORT_S = 0.4, 0.7


@dataclass
class Account:
    notes: list = field(default_factory=list)
    exports: list = field(default_factory=list)


def list_notes(account, body):
    return 200, account.notes


def add_note(account, body):
    time.sleep(SAVE_S)
    if len(body["text"]) > 40:
        return 422, {"error": "A note has at most 40 characters."}
    account.notes.append(body["text"])
    return 201, {}


def start_export(account, body):
    account.exports.append((body["table"], time.monotonic() + EXPORT_S))
    return 202, {"id": len(account.exports) - 1}


def export_state(account, body):
    table, ready_at = account.exports[body["id"]]
    if time.monotonic() < ready_at:
        return 200, {"state": "running"}
    return 200, {"state": "failed" if table == "Archive" else "done"}


def quote(account, body):
    postage = {"Standard": 500, "Express": 1200}[body["speed"]]
    insurance = max(200, round(body["value"] * 0.02))
    return 200, {"postage": postage, "insurance": insurance if body["insured"] else 0}


def reset(account, body):
    account.notes.clear()
    account.exports.clear()
    return 200, {}


ACCOUNTS = defaultdict(Account)
ROUTES = {
    ("GET", "/api/notes"): list_notes,
    ("POST", "/api/notes"): add_note,
    ("POST", "/api/exports"): start_export,
    ("POST", "/api/exports/state"): export_state,
    ("POST", "/api/quote"): quote,
    ("POST", "/__test/reset"): reset,
}


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if ("GET", self.path) in ROUTES:
            self.call({})
        else:
            super().do_GET()

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if ("POST", self.path) not in ROUTES:
            return self.send_error(404)
        try:
            self.call(json.loads(content or "{}"))
        except (ValueError, LookupError, TypeError):
            self.send_error(400)

    def call(self, body):
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("account")
        name = cookie.value if cookie else secrets.token_hex(8)
        status, answer = ROUTES[self.command, self.path](ACCOUNTS[name], body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Set-Cookie", f"account={name}; Path=/")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 64


Server(("", 8200), partial(Handler, directory="static")).serve_forever()
