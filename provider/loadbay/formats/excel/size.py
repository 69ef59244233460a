"""What a sheet would take in memory. calamine fills in its whole used range, and copies a shared text to each cell."""

from dataclasses import dataclass, field

from loadbay.options.errors import DataError
from loadbay.options.policies import Limits


@dataclass
class Size:
    """It grows by the cells that have a value. Rows and columns count from 0."""

    height: int = 0
    columns: set[int] = field(default_factory=set)
    text: int = 0
    """The length of all text that the file holds only once."""

    def add(self, row: int, *columns: int, text: int = 0) -> None:
        self.height, self.text = max(self.height, row + 1), self.text + text
        self.columns.update(columns)

    @property
    def cells(self) -> int:
        return self.height * (max(self.columns) - min(self.columns) + 1) if self.columns else 0


class Room:
    """The limits for one workbook."""

    def __init__(self, limits: Limits, file_size: int) -> None:
        self.limits = limits
        self.unpacked = limits.most_unpacked(file_size)

    def check(self, sheets: dict[str, Size]) -> None:
        """For sheets that are held together."""
        self.check_unpacked(sum(size.text for size in sheets.values()))
        if (cells := sum(size.cells for size in sheets.values())) > self.limits.sheet_cells:
            name = max(sheets, key=lambda name: sheets[name].cells)
            raise DataError(
                f"The used range of sheet {name!r}{' and the others' * (len(sheets) > 1)} has {cells:,} cells or more. "
                f"Delete stray values far from the table, or raise limits.sheet_cells from {self.limits.sheet_cells:,}."
            )

    def check_unpacked(self, size: int) -> None:
        if size > self.unpacked:
            limit = "unpacked_size" if size > self.limits.unpacked_size else "unpack_ratio"
            raise DataError(f"The workbook unpacks to {size:,} bytes or more. Check it, or raise limits.{limit}.")

    def check_record(self, size: int) -> None:
        if size > self.limits.record_size:
            most = self.limits.record_size.human_readable()
            raise DataError(f"A row or a text is longer than {most}. Check the workbook, or raise limits.record_size.")
