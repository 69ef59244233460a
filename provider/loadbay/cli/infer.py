"""`loadbay infer`."""

from loadbay.cli import arguments as shared
from loadbay.cli.read import opened


def infer(path: shared.PathArgument = None, file_format: shared.Format = None, feed: shared.FeedFile = None) -> None:
    """Print options and a schema that read a file, to review and keep."""
    import yaml

    from loadbay.outputs.reader import dump_schema

    options = shared.definition(feed, path, file_format)
    with opened(options, bar=True) as (reader, listing):
        reader.infer(reader.documents(listing), wide=True)
    print(yaml.safe_dump({"path": options["path"], "schema": dump_schema(reader.schemas)}, sort_keys=False))
