"""Connections of type `pgp`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from airflow.sdk import BaseHook

from loadbay.hooks.connections import AirflowConnections
from loadbay.options.errors import LoadbayError
from loadbay.options.input import Pgp

if TYPE_CHECKING:
    from loadbay.files.unwrap.keyring import Keyring


class PgpHook(BaseHook):
    """The password is the passphrase. The extras are `private_key` and `public_keys`, armoured, or `homedir`.

    :param pgp_conn_id: A connection of type `pgp`.
    """

    conn_name_attr = "pgp_conn_id"
    default_conn_name = "pgp_default"
    conn_type = "pgp"
    hook_name = "PGP"

    def __init__(self, pgp_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.pgp_conn_id = pgp_conn_id

    @contextmanager
    def get_conn(self) -> Iterator["Keyring"]:
        """The connection's keys, in a private GnuPG home that is removed afterwards."""
        from loadbay.files.unwrap.keyring import Keyring
        from loadbay.files.workspace import workspace

        secret = AirflowConnections().secret(self.pgp_conn_id)
        with workspace() as folder, closing(Keyring(self.pgp_conn_id, secret, folder)) as keyring:
            yield keyring

    def test_connection(self) -> tuple[bool, str]:
        """Read the keys, and prove the passphrase on a message to each private key."""
        try:
            with self.get_conn() as keyring:
                private = [key.fingerprints[0] for key in keyring.keys if key.is_private]
                for fingerprint in private:
                    self._round_trip(keyring, Pgp(conn_id=self.pgp_conn_id, recipient=fingerprint))
                public = [key.fingerprints[0] for key in keyring.keys if not key.is_private]
        except LoadbayError as error:
            return False, str(error)
        return True, f"Private keys: {', '.join(private) or 'none'}. Public keys: {', '.join(public) or 'none'}."

    def _round_trip(self, keyring: "Keyring", options: Pgp) -> None:
        from loadbay.files.unwrap.pgp import Message, encrypt

        plain, sealed = keyring.gpg.home / "probe", keyring.gpg.home / "probe.pgp"
        plain.write_text("probe")
        encrypt(plain, sealed, options, keyring)
        list(Message(sealed, options, keyring).chunks())
