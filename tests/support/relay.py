"""A loopback relay to a test's own server, which breaks once a number of bytes has passed."""

import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, target_port):
        self.target_port = target_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.cuts = []
        """For each coming cut, the bytes that pass before it."""
        self.stalls = False
        """A cut connection falls silent, and is not closed."""
        self.on_cut = lambda: None
        self._sockets, self._lock = [], threading.Lock()

    def serve(self):
        with suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target_port))
                self._sockets += [near, far]
                cut = threading.Event()
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=(*pair, cut), daemon=True).start()

    def _pump(self, source, sink, cut):
        with suppress(OSError):
            while (data := source.recv(16384)) and self._passes(len(data), cut):
                sink.sendall(data)
        for end in () if cut.is_set() and self.stalls else (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _passes(self, size, cut):
        with self._lock:
            if self.cuts and not cut.is_set():
                self.cuts[0] -= size
                if self.cuts[0] < 0:
                    self.cuts.pop(0)
                    cut.set()
                    self.on_cut()
        return not cut.is_set()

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
