"""A TCP relay on loopback with passing faults: it cuts or stalls one connection, and serves the next."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class FlakyLink(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Pump)
        self.target, self.port = target, self.server_address[1]
        self.cuts = []
        """For each coming fault, the bytes that pass before it."""
        self.stalls = False
        """At a fault it goes silent, and does not hang up."""


class _Pump(BaseRequestHandler):
    def handle(self):
        link, client = self.server, self.request
        with socket.create_connection(("127.0.0.1", link.target)) as server, suppress(ConnectionError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (end := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if link.cuts:
                    link.cuts[0] -= len(data)
                    if link.cuts[0] < 0:
                        link.cuts.pop(0)
                        while link.stalls and client.recv(1 << 16):
                            pass
                        return
                (server if end is client else client).sendall(data)


@contextmanager
def flaky_link(port):
    with FlakyLink(port) as link:
        threading.Thread(target=link.serve_forever, args=(0.02,)).start()
        try:
            yield link
        finally:
            link.shutdown()
