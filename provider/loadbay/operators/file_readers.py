"""A reader operator for each file format, such as `CsvReaderOperator`. It takes the format's options directly."""

from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from loadbay.operators.base import TakesOptions
from loadbay.operators.reader import ReaderOperator
from loadbay.options.formats.base import FORMATS, FileFormat, format_model
from loadbay.options.input import Input

if TYPE_CHECKING:
    from loadbay.outputs.reader import Reader
    from loadbay.read.pick import Listing


class FileReaderOperator(ReaderOperator):
    format: ClassVar[type[FileFormat]]

    def work(self, context: Context) -> dict[str, Any]:
        with self.reader(self.build(Input, file_format=self.build(self.format)), context) as reader:
            listing = ready_files(reader)
            return self.store(reader, lambda: reader.documents(listing), context)


def ready_files(reader: "Reader", listing: "Listing | None" = None) -> "Listing":
    """Skips or fails the task where there are none."""
    listing = listing or reader.pick()
    if not listing.ready:
        outcome = AirflowFailException if reader.options.on_no_files == "fail" else AirflowSkipException
        raise outcome(f"Nothing to read: found {listing.describe()}.")
    return listing


def __getattr__(name: str) -> type[FileReaderOperator]:
    kind = next((kind for kind, (model, _) in FORMATS.items() if name == f"{model}ReaderOperator"), None)
    if kind is None:
        raise AttributeError(name)
    model = format_model(kind)
    namespace = {"__module__": __name__, "__doc__": f"Read {kind} files. {ReaderOperator.__doc__}", "format": model}
    namespace |= {"models": (Input, model), "without": ("file_format", "kind")}
    operator: type[FileReaderOperator] = TakesOptions(name, (FileReaderOperator,), namespace)
    globals()[name] = operator
    return operator
