"""How much one file may unpack to."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from pydantic import ByteSize

from loadbay.files.unwrap.members import Member
from loadbay.options.errors import DataError
from loadbay.options.policies import Limits

DEEPEST = 10


class Allowance:
    """Bytes are counted for each depth of nesting, so that a `.tar.gz` does not count twice."""

    def __init__(self, limits: Limits, packed_size: int) -> None:
        self.limits = limits
        self._most = limits.most_unpacked(packed_size)
        self._used: Counter[int] = Counter()
        self._members = 0

    def take(self, depth: int, size: int) -> None:
        self.expect(depth, size)
        self._used[depth] += size

    def expect(self, depth: int, size: int) -> None:
        """Refuse now what an archive only announces."""
        if depth > DEEPEST:
            raise DataError(f"It is wrapped more than {DEEPEST} times. Ask for a plainer file.")
        if self._used[depth] + size <= self._most:
            return
        if self._most == self.limits.unpacked_size:
            most, option = ByteSize(self._most).human_readable(), "unpacked_size"
        else:
            most, option = f"{self.limits.unpack_ratio} times its size", "unpack_ratio"
        raise DataError(f"It unpacks to more than {most}. If that is right, raise limits.{option}.")

    def admit(self, members: Iterable[Member]) -> list[Member]:
        """The members of nested archives count together."""
        admitted = list(islice(members, self.limits.members - self._members + 1))
        self._members += len(admitted)
        if self._members > self.limits.members:
            raise DataError(
                f"It has more than {self.limits.members:,} members. If that is right, raise limits.members."
            )
        return admitted
