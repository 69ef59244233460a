"""Reads the fields of Airflow's `sftp` connections as asyncssh's arguments."""

from pathlib import Path
from typing import Any

import asyncssh

from loadbay.hooks.locations import LocationHook

_ALGORITHMS = {"ciphers": "encryption_algs", "macs": "mac_algs", "kex": "kex_algs", "pubkeys": "signature_algs"}


def ssh_login(hook: LocationHook) -> dict[str, Any]:
    connection = hook.connection
    password = (connection.password or "").strip() or None  # As the stock hook does.
    login = {"username": connection.login or (), "password": password, "gss_host": None}
    return login | {"known_hosts": _known_hosts(hook)} | _keys(hook) | _algorithms(hook)


def _known_hosts(hook: LocationHook) -> Any:
    if text := hook.extra.get("host_key"):
        try:
            return [_host_key(line) for line in text.splitlines() if line.strip() and line[0] != "#"], [], []
        except (ValueError, IndexError):
            raise hook.fault("has a host_key that is not like `ssh-ed25519 AAAA...`") from None
    if any(map(hook.flag, ("no_host_key_check", "allow_host_key_change"))):
        hook.log.warning("The connection %s does not verify the server's host key.", hook.conn_id)
        return None
    file = Path(hook.extra.get("known_hosts", "~/.ssh/known_hosts")).expanduser()
    return str(file) if file.is_file() else ([], [], [])


def _host_key(line: str) -> asyncssh.SSHKey:
    """A line of a `.pub` file or of `ssh-keyscan`, or a bare RSA key as the stock hook takes it."""
    words = ["ssh-rsa", *line.split()]
    at = [word.startswith("AAAA") for word in words].index(True)
    return asyncssh.import_public_key(" ".join(words[at - 1 : at + 1]))


def _keys(hook: LocationHook) -> dict[str, Any]:
    extra = hook.extra
    passphrase = extra.get("private_key_passphrase", extra.get("passphrase"))
    if not extra.keys() & {"private_key", "key_file"}:
        if not hook.flag("look_for_keys", True):
            return {"client_keys": None}
        # Trying the worker's own keys first could use up the attempts that the server allows.
        return {"preferred_auth": "password,keyboard-interactive,publickey"} if hook.connection.password else {}
    try:
        text = extra.get("private_key") or Path(extra["key_file"]).expanduser().read_bytes()
    except OSError as error:
        raise hook.fault(f"has a key_file that cannot be read ({error.strerror})") from None
    # The stock hook also tries the password on a key.
    for secret in (passphrase, hook.connection.password):
        try:
            return {"client_keys": [asyncssh.import_private_key(text, secret)], "agent_path": None}
        except ValueError:
            continue
    raise hook.fault("has a private key that is damaged, or that its private_key_passphrase does not open")


def _algorithms(hook: LocationHook) -> dict[str, Any]:
    disabled = hook.extra.get("disabled_algorithms", {})
    chosen = {ours: "-" + ",".join(disabled[theirs]) for theirs, ours in _ALGORITHMS.items() if disabled.get(theirs)}
    if "ciphers" in hook.extra:
        chosen["encryption_algs"] = hook.extra["ciphers"]
    if hook.flag("compress"):
        chosen["compression_algs"] = "zlib@openssh.com,zlib,none"
    return chosen
