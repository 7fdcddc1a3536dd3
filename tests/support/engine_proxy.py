"""A TCP front for the real Docker engine, to watch requests and to make chosen ones fail."""

import socket
import socketserver
import threading
from contextlib import suppress

FAILURE = b'{"message": "no space left on device"}'


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.socket(socket.AF_UNIX) as engine, suppress(OSError):
            engine.connect(self.server.engine_path)
            replies = threading.Thread(target=self.pass_replies, args=(engine,), daemon=True)
            replies.start()
            while data := self.request.recv(1 << 16):
                self.server.sent += data[:4096]
                if self.server.refuses(data.partition(b"\r\n")[0]):
                    head = b"HTTP/1.1 500 Failed\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
                    self.request.sendall(head % len(FAILURE) + FAILURE)
                    while self.request.recv(1 << 16):
                        pass
                    break
                engine.sendall(data)
            engine.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, engine):
        with suppress(OSError):
            while data := engine.recv(1 << 16):
                self.request.sendall(data)
            self.request.shutdown(socket.SHUT_WR)


class EngineProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), Handler)
        self.engine_path = endpoint.removeprefix("unix://")
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.sent, self.refuses = bytearray(), lambda request_line: False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
