"""Opens a bucket with the filesystem that Airflow's `ObjectStoragePath` gives for its URL."""

from urllib.parse import urlsplit

from airflow.sdk import ObjectStoragePath

from loadbay.files.object_storage import ObjectStorage
from loadbay.hooks.lookup import get_connection
from loadbay.options.errors import OptionError


def open_object_storage(url: str) -> ObjectStorage:
    parts = urlsplit(url)
    scheme = parts.scheme
    # Airflow's own SFTP filesystem ignores the connection's host key.
    if scheme in ("sftp", "ssh", "ftp", "ftps", "local"):
        raise OptionError(f"A path cannot be a {scheme}:// URL. Give a connection id, and the path on that server.")
    if parts.password is not None or ("@" not in parts.netloc and ":" in parts.netloc):
        raise OptionError(f"Keep keys and hosts in a connection, and write the path as {scheme}://conn_id@bucket/key.")
    if parts.username:
        get_connection(parts.username)  # Providers pass over a missing one, and use the worker's own keys.
    try:
        # Unlike the path's own methods, `fs` never falls back to a filesystem without the connection.
        return ObjectStorage(ObjectStoragePath(f"{scheme}://{parts.netloc}/").fs)
    except (ImportError, ValueError) as error:
        raise OptionError(
            f"Airflow cannot open {scheme}:// URLs ({type(error).__name__}). Check the connection, and install the "
            "store's provider: for S3, Loadbay's [s3] extra."
        ) from None
