"""How many records make a batch, for the readers that count them."""

from loadbay.records.batch import BATCH_ROWS

_BATCH_CELLS = 2_000_000


def rows_for(columns: int) -> int:
    """Fewer for a wide table: an empty or repeated value takes no room in the file, but it does in a batch."""
    return min(BATCH_ROWS, _BATCH_CELLS // max(columns, 1) + 1)
