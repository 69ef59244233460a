"""Runs a feed's first attempt, and sends itself SIGKILL around one call: crashing.py FEED [before|after NAME CALL]"""

import os
import pkgutil
import signal
import sys
from itertools import count
from pathlib import Path

from loadbay.files import remote
from loadbay.formats import text
from loadbay.hooks.connections import AirflowConnections
from loadbay.load.plan import Run
from loadbay.load.run import load
from loadbay.options.feed import Feed


def attempt(number):
    return Run("dag/run/load/-1", number, False, "dag/run/load/")


def die_around(when, name, call):
    owner, _, attribute = name.rpartition(".")
    owner, calls = pkgutil.resolve_name(owner), count(1)
    original = getattr(owner, attribute)

    def dying(*arguments, **options):
        is_due = next(calls) == int(call)
        result = None if is_due and when == "before" else original(*arguments, **options)
        if is_due:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, attribute, dying)


if __name__ == "__main__":
    text.BLOCK_SIZE, remote.PAUSES = 1 << 16, (0, 0, 0)
    if sys.argv[2:]:
        die_around(*sys.argv[2:])
    load(Feed.from_file(Path(sys.argv[1])), AirflowConnections(), attempt(1))
