"""`loadbay infer`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from loadbay.cli import arguments as shared
from loadbay.cli.display import escaped
from loadbay.cli.read import opened
from loadbay.options.formats.base import FileFormat

if TYPE_CHECKING:
    from loadbay.read.document import Document
    from loadbay.read.proposal import Proposal


def infer(
    path: shared.PathArgument = None,
    file_format: shared.Format = None,
    schema: shared.Schema = None,
    feed: shared.FeedFile = None,
    limit: shared.Limit = None,
    layout: Annotated[Path | None, Option(metavar="FILE", help="Also save the schema as a layout file.")] = None,
    source: Annotated[str | None, Option("--from", metavar="URL|CONN_ID", help="A database, in place of PATH.")] = None,
    table: shared.Table = None,
    sql: Annotated[str | None, Option(help="A query whose columns to show.")] = None,
) -> None:
    """Print a feed file that loads a file, with its doubts marked, to review and keep."""
    if source:
        from loadbay.cli.infer_sql import describe

        print("schema:", *(f"  - {_yaml(field)}" for field in describe(source, table, sql)), sep="\n")
        return
    from loadbay.read.proposal import propose

    options = shared.definition(feed, path, file_format, limit=limit)
    options["schema"] = shared.definition(None, None, None, schema=schema).get("schema")
    with opened(options, bar=True) as (reader, listing):

        def documents(file_format: FileFormat | None) -> Iterator["Document"]:
            reader.intake.options = reader.options.model_copy(update={"file_format": file_format})
            return reader.documents(listing)

        proposal = propose(reader.options, reader.schemas, documents)
    if layout:
        from loadbay.outputs.layouts import layout_text

        layout.write_text(layout_text(proposal.schemas, layout.name), encoding="utf-8")
    name = re.sub(r"\W+", "_", listing.ready[0].file.name.partition(".")[0]).strip("_").lower() or "data"
    tables = {table: table for table in proposal.schemas} if any(proposal.schemas) else name
    defaults = {"destination_table": tables, "mode": "append", "rejects": {"path": "rejects"}}
    given = {name: value for name, value in options.items() if name not in ("schema", "limit", "settle_seconds")}
    print("\n".join(_feed_file({"path": None} | defaults | given, proposal)))
    if proposal.non_ascii:
        lines = ["Check that these read right; if not, set the format's encoding.", *proposal.non_ascii]
        print("\n  ".join(escaped(line).replace("\n", " ") for line in lines), file=sys.stderr)


def _feed_file(options: dict[str, Any], proposal: "Proposal") -> Iterator[str]:
    yield "# Review it, then: loadbay load --feed FILE --to sqlite:///trial.db --dry-run"
    yield from (f"# {escaped(' '.join(remark.split()))}" for remark in proposal.remarks)
    for name, value in (options | {"file_format": proposal.file_format.given()}).items():
        yield f"{name}: {_yaml(value)}"
    has_tables = any(proposal.schemas)
    yield "schema:"
    for table, fields in proposal.schemas.items():
        yield from [f"  {_yaml(table)}:"] * has_tables
        for field in fields:
            doubt = proposal.doubts.get((table, field.name))
            yield f"{'  ' * has_tables}  - {_yaml(field.given())}" + (f"  # DOUBT: {doubt}" if doubt else "")


def _yaml(value: Any) -> str:
    """A value on one line."""
    import yaml

    style = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False, "width": sys.maxsize}
    text: str = yaml.safe_dump([value], **style)  # type: ignore[call-overload]
    if "\n" in text.strip():
        text = yaml.safe_dump([value], default_style='"', **style)  # type: ignore[call-overload]
    return text.strip()[1:-1]
