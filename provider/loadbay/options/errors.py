"""Every error that Loadbay raises. No message holds a row value or a secret."""

from importlib import import_module
from types import ModuleType
from typing import Any


class LoadbayError(Exception):
    """The root of all errors."""


class TransientError(LoadbayError):
    """A retry can help: a network fault, a deadlock, a file that changed under us."""


class PermanentError(LoadbayError):
    """A retry cannot help, so the task fails without one."""


class OptionError(PermanentError):
    """The call is wrong: an unknown option, a bad value, a missing extra."""


class ServiceError(PermanentError):
    """A server refuses: a wrong password, a missing right, an unknown host key."""


class DataError(PermanentError):
    """The file is at fault. `suggestion` holds format options that would probably read it."""

    def __init__(self, message: str, *, suggestion: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.suggestion = suggestion or {}


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module whose libraries come with an extra, and name the extra where they are missing."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise OptionError(f"{error.name} is not installed. Install Loadbay with its [{extra}] extra.") from None
