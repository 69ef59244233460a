"""The stable codes of rejected records, and the policy that governs each."""

from enum import StrEnum


class Code(StrEnum):
    """Why a record was rejected. docs/rejects.md explains each."""

    MALFORMED = "malformed"
    ENCODING = "encoding"
    TOO_FEW_FIELDS = "too_few_fields"
    TOO_MANY_FIELDS = "too_many_fields"
    EMPTY_LINE = "empty_line"
    CONVERSION = "conversion"
    TRUNCATION = "truncation"
    MISSING = "missing"
    PATTERN = "pattern"
    NOT_ALLOWED = "not_allowed"
    OUT_OF_RANGE = "out_of_range"
    DUPLICATE_KEY = "duplicate_key"
    CHECK = "check"
    FOREIGN_KEY = "foreign_key"
    UNIQUE = "unique"
    REFUSED = "refused"
    PROCEDURE = "procedure"
    FAMILY = "family"

    @property
    def policy_name(self) -> str:
        """The `OnError` option that governs this code, if it has one by that name."""
        return "malformed" if self is Code.ENCODING else self.value


FAMILY_MESSAGE = "another record of its family was rejected"
