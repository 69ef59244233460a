"""Fixed-width and delimited files, for other programs to read."""

from loadbay.outputs.flat.output import write_flat_files

__all__ = ["write_flat_files"]
