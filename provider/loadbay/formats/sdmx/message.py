"""What a message says about itself: its kind, and whether it is whole."""

from loadbay.formats.trees.xml_file import XmlFile
from loadbay.formats.trees.xml_nodes import Element, local
from loadbay.options.errors import DataError

NO_RESULTS = ("100", "404")
_CUT_SHORT = ("130", "413", "510")
_DATA = (
    "GenericData", "GenericTimeSeriesData", "StructureSpecificData", "StructureSpecificTimeSeriesData",
    "CompactData", "MessageGroup", "Error",
)  # fmt: skip


def check_kind(file: XmlFile) -> None:
    kind = local(file.root_tag)
    if kind in ("Structure", "RegistryInterface"):
        raise DataError("It is an SDMX structure message, which holds no observations. Ask for the data message.")
    if kind not in _DATA:
        raise DataError(f"Its root is {kind!r}. Only generic, compact and structure-specific SDMX-ML data is read.")


def check_remark(remark: Element) -> None:
    """An error message, or one in the footer. Their words are not repeated, since they can hold values."""
    code = "".join(filter(str.isdigit, remark.get("code", "")))[:6]
    if code in NO_RESULTS:
        return
    if code in _CUT_SHORT:
        raise DataError(f"The service says that the answer is too large to be whole (code {code}). Ask for less.")
    if local(remark.tag) == "ErrorMessage" or remark.get("severity") == "Error":
        raise DataError(f"line {remark.sourceline}: it reports the SDMX error {code}. Read the text there.")


def check_header(header: Element) -> None:
    if header.findtext("{*}Truncated", "").strip() in ("true", "1"):
        raise DataError("Its header says that it is truncated. Ask for less, or for the whole message.")
