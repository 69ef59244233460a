"""Overlaps the steps of a pipeline. Polars, hashlib and sockets release the GIL, so threads are enough."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Generator[T, None, None]:
    """Yield the items while a thread makes the next one. Close it to stop the thread."""
    iterator = iter(items)

    def step() -> list[T]:
        return next(([item] for item in iterator), [])

    try:
        # A small input is over before a thread has paid for itself.
        if not (made := step()):
            return
        yield made.pop()
        if not (made := step()):
            return
        with ThreadPoolExecutor(1, thread_name_prefix="loadbay") as thread:
            while made:
                coming = thread.submit(step)
                yield made.pop()
                made = coming.result()
    finally:
        if close := getattr(iterator, "close", None):
            close()
