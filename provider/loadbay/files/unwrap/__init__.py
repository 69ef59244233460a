"""Takes the wrapping off a file: PGP, zip, tar and compression, in any nesting."""

from loadbay.files.unwrap.keys import Secrets
from loadbay.files.unwrap.unwrapper import Plaintext, Unwrapped, Unwrapper

__all__ = ["Plaintext", "Secrets", "Unwrapped", "Unwrapper"]
