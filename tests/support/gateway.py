"""A client of the real gateway, with no sandbox around it."""

import http.client
import json
import socket

BODY = b'{"model":  "m", "stream": true, "text": "\\u00e9"}'


def events(*objects):
    return b"".join(f"data: {json.dumps(each)}\n\n".encode() for each in objects)


class Client:
    def __init__(self, channel, serve):
        self.channel, self._serve = channel, serve

    @property
    def fault(self):
        fault = self.channel.exchanges[-1].fault
        return fault and fault.ending

    def send(self, path="/v1/messages", body=BODY, method="POST", **headers):
        connection = http.client.HTTPConnection("gateway")
        connection.sock, theirs = socket.socketpair()
        connection.sock.settimeout(60)
        self._serve(theirs)
        connection.request(method, path, body, {"x-api-key": self.channel.token, **headers})
        return connection.getresponse()
