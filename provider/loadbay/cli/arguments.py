"""The arguments that several commands share, and the options that they stand for."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from loadbay.options.errors import OptionError
from loadbay.options.feed import feed_options

PathArgument = Annotated[str | None, Argument(help="A file, a folder or a URL.", show_default=False)]
Format = Annotated[str | None, Option("--format", metavar="KIND|JSON", help="The format and its options.")]
Schema = Annotated[str | None, Option(metavar="FILE|infer", help="The fields to take, and their types.")]
Limit = Annotated[int | None, Option(help="Read only this many records.")]
RejectsFolder = Annotated[str | None, Option("--rejects", metavar="DIR", help="Keep bad records here, and go on.")]
FeedFile = Annotated[Path | None, Option("--feed", metavar="FILE", help="A YAML or JSON feed file.")]
To = Annotated[str | None, Option(metavar="URL|CONN_ID", help="The database, such as sqlite:///data.db.")]
Table = Annotated[str | None, Option(help="The table, or schema.table.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def definition(
    feed: Path | None, path: str | None, file_format: str | None, rejects: str | None = None, **others: Any
) -> dict[str, Any]:
    """A feed file's options, overruled by those on the command line."""
    options = feed_options(feed) if feed else {}
    if path is not None:
        if "://" not in path and not Path(path).exists() and not options.get("source_conn_id"):
            raise OptionError(f"{path} does not exist.")
        options["path"] = path
        # Whoever names a file knows that it is complete.
        if not feed and not Path(path).is_dir():
            options["settle_seconds"] = 0
    if rejects:
        given = options.get("rejects")
        options["rejects"] = (given if isinstance(given, dict) else {}) | {"path": rejects, "conn_id": "local"}
    if file_format:
        options["file_format"] = _json(file_format, "--format") if file_format.lstrip().startswith("{") else file_format
    if str(others.get("schema")).lstrip().startswith(("[", "{")):
        others["schema"] = _json(others["schema"], "--schema")
    return options | {name: value for name, value in others.items() if value is not None and value is not False}


def _json(text: str, option: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise OptionError(f"{option} is not valid JSON: {error}.") from None
