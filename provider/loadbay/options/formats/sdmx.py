"""The options of SDMX-ML."""

from typing import Literal

from loadbay.options.formats.base import Encoding, FileFormat


class Sdmx(FileFormat):
    """An SDMX-ML 2.0, 2.1 or 3.x data message, with a record for each observation."""

    kind: Literal["sdmx"] = "sdmx"
    encoding: Encoding | None = None
    """A Python codec name. Default: what the file declares, else UTF-8."""
