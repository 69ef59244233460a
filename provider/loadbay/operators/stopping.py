"""Stopping a task on SIGTERM or at its `execution_timeout`."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 1


class TaskStopped(BaseException):
    """Unwinds the work. Airflow retries it, as a worker that is drained or evicted calls for."""


@contextmanager
def cancelling_on_signal(cancel: Callable[[], object]) -> Iterator[None]:
    """Python runs no signal handler while a driver waits in C, so a thread hears the signal and cancels the call."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    hearing, telling = socket.socketpair()
    telling.setblocking(False)
    done = threading.Event()

    def listen() -> None:
        while signals := hearing.recv(64):
            if {signal.SIGTERM, signal.SIGALRM} & set(signals) and not done.wait(_GRACE_SECONDS):
                cancel()

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    before = signal.set_wakeup_fd(telling.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        done.set()
        with hearing, telling:
            telling.shutdown(socket.SHUT_WR)
            listener.join()
