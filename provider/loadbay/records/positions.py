"""Where the fields of a fixed-width record stand."""

from collections.abc import Iterable

from loadbay.options.errors import OptionError
from loadbay.options.schema import Field

PARENT = "../"


def is_carried(field: Field) -> bool:
    """It takes its value from a parent record."""
    return field.source_name.startswith(PARENT)


def placed(fields: Iterable[Field]) -> list[Field]:
    """The record's own fields, each with its `start`."""
    found, position = [], 1
    for field in fields:
        if is_carried(field):
            continue
        if field.length is None:
            raise OptionError(f"The field {field.name!r} has no length. In a fixed-width layout every field needs one.")
        found.append(field.model_copy(update={"start": field.start or position}))
        position = end_of(found[-1]) + 1
    if len({field.source_name for field in found}) < len(found):
        raise OptionError("Two fields of the layout have the same source. Fixed-width fields need none: remove it.")
    return found


def start_of(field: Field) -> int:
    """The characters before it."""
    return (field.start or 1) - 1


def end_of(field: Field) -> int:
    """The characters up to its end."""
    return start_of(field) + (field.length or 0)
