"""File name patterns: a glob with `{date}` and checksums."""

import fnmatch
import re
from dataclasses import dataclass
from datetime import datetime

from loadbay.options.errors import OptionError

HASH_DIGITS = {"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}
_PLACEHOLDER = re.compile(r"\{(\w+)(?::([^}]*))?\}")
_DIRECTIVES = {"Y": "[0-9]{4}", "j": "[0-9]{3}", "b": "[A-Za-z]{3}", "f": "[0-9]{1,6}"} | dict.fromkeys(
    "ymdHMS", "[0-9]{2}"
)


@dataclass(frozen=True)
class NameParts:
    date: datetime | None = None
    checksum: str | None = None


class NamePattern:
    def __init__(self, pattern: str) -> None:
        self._has_folders = "/" in pattern
        self._date_formats: list[str] = []
        parts, position = [], 0
        for match in _PLACEHOLDER.finditer(pattern):
            parts += [_glob(pattern[position : match.start()]), self._group(match[1], match[2])]
            position = match.end()
        try:
            self._regex = re.compile("".join(parts) + _glob(pattern[position:]), re.DOTALL)
        except re.error:
            raise OptionError("file_pattern names one checksum twice. Write * for the second.") from None

    def match(self, relative_path: str) -> NameParts | None:
        match = self._regex.fullmatch(relative_path if self._has_folders else relative_path.rpartition("/")[2])
        if not match:
            return None
        groups = match.groupdict()
        checksum = next((value.lower() for name, value in groups.items() if name in HASH_DIGITS), None)
        if not self._date_formats:
            return NameParts(None, checksum)
        try:
            text = " ".join(groups[f"date{at}"] for at in range(len(self._date_formats)))
            return NameParts(datetime.strptime(text, " ".join(self._date_formats)), checksum)
        except ValueError:
            return None
        except re.error:
            raise OptionError("file_pattern names one part of the date twice. Write * for the second.") from None

    def _group(self, name: str, format_: str | None) -> str:
        if name in HASH_DIGITS:
            return f"(?P<{name}>[0-9a-fA-F]{{{HASH_DIGITS[name]}}})"
        if name != "date":
            raise OptionError(f"file_pattern has {{{name}}}. Choose from: date, {', '.join(HASH_DIGITS)}.")
        format_ = format_ or "%Y%m%d"
        if unknown := set(re.findall("%(.)", format_)) - set(_DIRECTIVES):
            raise OptionError(f"file_pattern has %{unknown.pop()}. Choose from: %{' %'.join(_DIRECTIVES)}.")
        body = re.sub("%(.)|.", lambda part: _DIRECTIVES[part[1]] if part[1] else re.escape(part[0]), format_)
        self._date_formats.append(format_)
        return f"(?P<date{len(self._date_formats) - 1}>{body})"


def side_file(template: str, path: str) -> str:
    """The path of a data file's trigger or checksum file."""
    folder, slash, name = path.rpartition("/")
    parts = {"{stem}": name.partition(".")[0], "{name}": name}
    return folder + slash + re.sub(r"\{stem\}|\{name\}", lambda match: parts[match[0]], template)


def side_file_glob(template: str) -> str:
    return re.sub(r"\{stem\}|\{name\}", "*", template)


def _glob(text: str) -> str:
    parts = re.findall(r"\[!?\]?[^\]]*\]|.", text, re.DOTALL)
    return "".join(".*" if part == "*" else fnmatch.translate(part)[:-2] for part in parts)
