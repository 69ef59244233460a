"""The connection types that this provider adds, with their forms. Every `airflow` command imports it."""

from typing import Any


def _field(label: str, description: str, kind: str = "string", **schema: Any) -> dict[str, Any]:
    return {"label": label, "description": description, "schema": {"type": [kind, "null"], **schema}}


def _form(hidden: list[str], **labels: str) -> dict[str, Any]:
    return {"hidden-fields": hidden, "relabeling": labels, "placeholders": {}}


CONNECTION_TYPES: list[dict[str, Any]] = [
    {
        "connection-type": "repository",
        "hook-class-name": "loadbay.hooks.locations.RepositoryHook",
        "hook-name": "File repository",
        "ui-field-behaviour": _form(["host", "schema", "port", "login", "password"]),
        "conn-fields": {
            "root": _field("Root folder", "A folder on the workers. Paths start here and cannot leave it.")
        },
    },
    {
        "connection-type": "ftps",
        "hook-class-name": "loadbay.hooks.locations.FtpsHook",
        "hook-name": "FTPS",
        "ui-field-behaviour": _form(["schema"], login="User"),
        "conn-fields": {
            "implicit": _field("Implicit TLS", "TLS from the first byte. Port 990 always has it.", "boolean"),
            "ca_certificate": _field("CA certificate", "PEM text to trust in place of the system's authorities."),
            "ca_file": _field("CA file", "The same, as a file on the workers."),
            "cert_file": _field("Client certificate file", "A PEM file, if the server asks for a certificate."),
            "key_file": _field("Client key file", "Its key, if that is in a file of its own."),
            "key_passphrase": _field("Client key passphrase", "If the key is encrypted.", format="password"),
            "passive": _field("Passive mode", "The worker opens the data connections.", "boolean", default=True),
            "encoding": _field("Encoding of names", "Default: utf-8."),
            "timeout": _field("Timeout", "The seconds that the server may stay silent. Default: 60.", "number"),
        },
    },
    {
        "connection-type": "pgp",
        "hook-class-name": "loadbay.hooks.pgp.PgpHook",
        "hook-name": "PGP keys",
        "ui-field-behaviour": _form(["host", "schema", "port", "login"], password="Passphrase"),
        "conn-fields": {
            "private_key": _field("Private key", "Armoured. It decrypts files.", format="password"),
            "public_keys": _field("Public keys", "Armoured. They verify signatures.", format="multiline"),
            "homedir": _field("GnuPG home", "A key ring on the workers, in place of the keys above."),
        },
    },
]
