"""A loopback relay whose connections a test can cut."""

import socket
import socketserver
import threading
from contextlib import suppress

from fitcast import Client


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, address):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = ("127.0.0.1", int(address.rpartition(":")[2]))
        self.open_sockets, self.connections = [], 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def client(self):
        return Client(f"127.0.0.1:{self.server_address[1]}")

    def cut(self):
        while self.open_sockets:
            with suppress(OSError):
                self.open_sockets.pop().shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.target) as upstream:
            self.server.connections += 1
            self.server.open_sockets += [self.request, upstream]
            threading.Thread(target=_pour, args=(self.request, upstream), daemon=True).start()
            _pour(upstream, self.request)


def _pour(source, sink):
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
