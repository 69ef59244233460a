"""Query documents with `#(name)#` in them. A parameter always stays a value: never an operator or a path."""

import json
import re
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from bson import Decimal128, json_util
from bson.errors import BSONError

from loadbay.options.errors import DataError, OptionError

_PARAMETER = re.compile(r"#\(([^()#]+)\)#")
_STRING_OR_PARAMETER = re.compile(rf'"(?:[^"\\]|\\.)*"|(?P<bare>{_PARAMETER.pattern})')
_TYPED = {"$oid", "$date", "$numberDecimal", "$numberLong", "$numberInt", "$numberDouble", "$uuid", "$binary"}
_TAKES_VALUES = {"$match", "$limit", "$skip", "$sample", "$literal", "$sort"}
_CODE = {"$where", "$function", "$accumulator"}


def parsed(document: Any, option: str) -> Any:
    """JSON text as a document. A parameter needs no quotes."""
    if not isinstance(document, str):
        return document
    try:
        return json.loads(_STRING_OR_PARAMETER.sub(lambda m: json.dumps(m[0]) if m["bare"] else m[0], document))
    except ValueError as error:
        raise OptionError(f"{option} is not JSON: {error}. Write names and text in double quotes.") from None


def names_in(document: Any, key: str = "", in_code: bool = False) -> list[str]:
    """The parameters. Refuses one that is not a whole value."""
    if isinstance(document, dict):
        if any(_PARAMETER.search(name) for name in document):
            raise OptionError("A parameter can only be a value, not a field's name.")
        return [name for own, item in document.items() for name in names_in(item, own, in_code or own in _CODE)]
    if isinstance(document, list):
        return [name for item in document for name in names_in(item, key, in_code and key != "args")]
    names: list[str] = _PARAMETER.findall(document) if isinstance(document, str) else []
    if names and (in_code or (key != "$regex" and not _PARAMETER.fullmatch(document))):
        raise OptionError(f"#({names[0]})# must be a whole value, not part of a text or of JavaScript.")
    return names


def filled(document: Any, values: Mapping[str, Any], *, is_expression: bool = False) -> Any:
    """In an expression, text that starts with `$` would be a path, so there a value is marked as literal."""
    if isinstance(document, list):
        return [filled(item, values, is_expression=is_expression) for item in document]
    if isinstance(document, str) and (match := _PARAMETER.fullmatch(document)):
        value = _value(match[1], values[match[1]])
        return {"$literal": value} if is_expression else value
    if not isinstance(document, dict):
        return _as_bson(document)
    if len(document) == 1 and set(document) <= _TYPED:
        ((key, item),) = document.items()
        return _typed(key, filled(item, values))
    return {key: _entry(key, item, values, is_expression) for key, item in document.items()}


def _entry(key: str, item: Any, values: Mapping[str, Any], is_expression: bool) -> Any:
    if key == "$regex" and isinstance(item, str):
        return _PARAMETER.sub(lambda match: _escaped(values[match[1]]), item)
    return filled(item, values, is_expression=key == "$expr" or (is_expression and key not in _TAKES_VALUES))


def _escaped(value: Any) -> str:
    return "(?!)" if value is None else re.escape(str(value))


def _typed(key: str, value: Any) -> Any:
    if value is None or (key == "$date" and isinstance(value, datetime)):
        return value
    try:
        if key == "$date" and isinstance(value, str):
            return datetime.fromisoformat(value)
        return json_util.object_hook({key: str(value) if key.startswith("$number") else value})
    except (BSONError, ValueError, TypeError, ArithmeticError):
        raise DataError(f"A value for {key} is not of that type.") from None


def _value(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_value(name, item) for item in value]
    if isinstance(value, Mapping | re.Pattern):
        raise OptionError(f"The parameter {name!r} is a document, which could hold operators. Give single values.")
    return _as_bson(value)


def _as_bson(value: Any) -> Any:
    if isinstance(value, Decimal):
        try:
            return Decimal128(value)
        except ArithmeticError:
            raise DataError("A decimal has more digits than MongoDB holds.") from None
    if isinstance(value, time):
        return value.isoformat()
    return datetime.combine(value, time.min) if type(value) is date else value
