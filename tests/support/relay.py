"""A loopback relay to a test's own server, which breaks once a number of bytes has passed."""

import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, target_port):
        self.target_port = target_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.room, self.on_break, self.has_broken = None, None, False
        self._sockets = []

    def break_after(self, size, on_break=lambda: None):
        """Then call `on_break`, drop every connection, and refuse new ones until `mend`."""
        self.room, self.on_break = size, on_break

    def mend(self):
        self.room = None

    def serve(self):
        with suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target_port))
                self._sockets += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while (data := source.recv(16384)) and self._passes(len(data)):
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _passes(self, size):
        if self.room is None:
            return True
        self.room -= size
        if self.room < 0 and not self.has_broken:
            self.has_broken = True
            self.on_break()
        return self.room >= 0

    def close(self):
        for end in (self.listener, *self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()


@contextmanager
def relaying(port):
    relay = Relay(port)
    threading.Thread(target=relay.serve, daemon=True).start()
    try:
        yield relay
    finally:
        relay.close()
