"""Times jobs side by side. A time counts only once the job's result has been checked."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks import orders
from tests.servers.postgres import running_postgres

FOLDER = Path(__file__).parents[1] / ".bench"
LOADBAY = [sys.executable, "-m", "loadbay"]


@dataclass
class Timing:
    seconds: float
    peak_mb: float | None = None


@dataclass
class Job:
    """A command, timed as a whole process; or a function, timed inside this one."""

    work: list[object] | Callable[[], object]
    check: Callable[[], object]
    before: Callable[[], object] = lambda: None
    environment: dict[str, str] | None = None

    def time(self) -> Timing:
        self.before()
        started = time.perf_counter()
        peak_mb = self._run()
        timing = Timing(time.perf_counter() - started, peak_mb)
        self.check()
        return timing

    def _run(self) -> float | None:
        if callable(self.work):
            self.work()
            return None
        # A child inherits this process's peak until it is replaced, so GNU time takes the measure.
        peak = FOLDER / f"peak-{os.getpid()}"
        command = ["/usr/bin/time", "-f", "%M", "-o", peak, *self.work]
        done = subprocess.run(list(map(str, command)), env=os.environ | (self.environment or {}), capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{self.work} failed:\n{done.stdout.decode()}{done.stderr.decode()}")
        return int(peak.read_text()) / 1024


class Bench:
    def __init__(self, stack: ExitStack, scale: float, repeats: int) -> None:
        self.stack, self.scale, self.repeats = stack, scale, repeats
        """`stack` stops a suite's servers at the end."""
        self.lines: list[str] = []
        FOLDER.mkdir(exist_ok=True)

    def rows(self, count: int) -> int:
        return max(int(count * self.scale), min(count, 1000))

    def orders(self, kind: str, rows: int, seed: int = 7) -> tuple[Path, dict[str, int | str]]:
        """The orders in one of `orders.WRITERS`, and the totals that a correct load gives."""
        folder = FOLDER / f"orders-{self.rows(rows)}-{seed}"
        path = folder / orders.WRITERS[kind][0]
        expected = path.with_name(f"{path.name}.expected.json")
        if not expected.exists():
            arguments = [folder, "--rows", self.rows(rows), "--seed", seed, "--formats", kind]
            subprocess.run([sys.executable, "-m", "benchmarks.orders", *map(str, arguments)], check=True)
        return path, json.loads(expected.read_text())

    @cached_property
    def postgres(self) -> str:
        """The URL of a database on a server with the default durability."""
        return self.stack.enter_context(running_postgres("shared_buffers=1GB", "max_wal_size=8GB")) + "/postgres"

    def time(self, job: Job) -> Timing:
        """The best run. A job of over ten seconds runs once."""
        timings = [job.time()]
        while len(timings) < self.repeats and timings[0].seconds < 10:
            timings.append(job.time())
        return min(timings, key=lambda timing: timing.seconds)

    def report(
        self,
        job: str,
        ours: Timing,
        peer: str,
        theirs: Timing,
        *,
        faster: float | None = None,
        within: float | None = None,
    ) -> None:
        """The goal is to be `faster` times as fast as the peer, or to take at most `within` times as long."""
        if within:
            ratio = ours.seconds / theirs.seconds
            result, goal, is_met = f"{ratio:.2f}x its time", f"within {within}x", ratio <= within
        else:
            ratio = theirs.seconds / ours.seconds
            result, goal, is_met = f"{ratio:.2f}x as fast", f"{faster}x" if faster else "", ratio >= (faster or 0)
        memory = f"{ours.peak_mb:.0f}" if ours.peak_mb else ""
        self.add(job, f"{ours.seconds:.2f}", memory, peer, f"{theirs.seconds:.2f}", result, goal, is_met)

    def report_memory(self, job: str, small: Timing, large: Timing, most_mb: float | None = None) -> None:
        """Flat means at most a quarter more at ten times the size."""
        assert small.peak_mb and large.peak_mb
        is_met = large.peak_mb <= min(small.peak_mb * 1.25, most_mb or float("inf"))
        result, goal = (
            f"{large.peak_mb / small.peak_mb:.2f}x its memory",
            "flat" + (f", {most_mb} MB" if most_mb else ""),
        )
        self.add(
            job,
            f"{large.seconds:.2f}",
            f"{large.peak_mb:.0f}",
            "a tenth of it",
            f"{small.seconds:.2f}",
            result,
            goal,
            is_met,
        )

    def add(
        self, job: str, ours: str, memory: str, peer: str, theirs: str, result: str, goal: str, is_met: bool
    ) -> None:
        line = f"| {job} | {ours} | {memory} | {peer} | {theirs} | {result} | {goal}{'' if is_met else ' **missed**'} |"
        self.lines.append(line)
        print(line, flush=True)
