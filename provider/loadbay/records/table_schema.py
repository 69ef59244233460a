"""Frictionless Table Schema, to and from our fields. What it has no word for goes under `loadbay` in each field."""

from typing import Any

from loadbay.options.notation import Notation

_FROM = {
    "string": "text", "integer": "integer", "year": "integer", "number": "decimal", "boolean": "boolean",
    "date": "date", "time": "time", "datetime": "timestamp", "object": "record", "array": "list", "geojson": "json",
}  # fmt: skip
_TO = {
    "text": "string", "uuid": "string", "binary": "string", "integer": "integer", "decimal": "number",
    "float": "number", "boolean": "boolean", "date": "date", "time": "time", "timestamp": "datetime",
    "timestamptz": "datetime", "record": "object", "list": "array",
}  # fmt: skip
_CONSTRAINTS = {"required": "required", "pattern": "pattern", "enum": "allowed", "minimum": "min", "maximum": "max"}
_STRING_FORMATS = {"uuid": {"type": "uuid"}, "binary": {"type": "binary", "format": "base64"}}
_NOTATION = {
    "missingValues": "null_values", "decimalChar": "decimal", "groupChar": "thousands",
    "trueValues": "true_values", "falseValues": "false_values",
}  # fmt: skip


def is_table_schema(content: Any) -> bool:
    fields = content.get("fields") if isinstance(content, dict) else None
    return isinstance(fields, list) and all(isinstance(field, dict) for field in fields)


def to_fields(content: dict[str, Any], notation: Notation | None) -> list[dict[str, Any]]:
    """`notation` is that of the file to be read."""
    for part in (content, *content["fields"]) if notation else ():
        _check_notation(part, notation)
    keys = content.get("primaryKey") or []
    return [_to_field(field, [keys] if isinstance(keys, str) else keys) for field in content["fields"]]


def from_fields(fields: list[dict[str, Any]]) -> dict[str, Any]:
    return {"fields": [_from_field(field) for field in fields]}


def _to_field(theirs: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    constraints, format_ = theirs.get("constraints", {}), str(theirs.get("format", "")).removeprefix("fmt:")
    field = {"name": theirs.get("name")} | {o: constraints[t] for t, o in _CONSTRAINTS.items() if t in constraints}
    if kind := _FROM.get(theirs.get("type", "")):
        field["type"] = f"text({constraints['maxLength']})" if kind == "text" and "maxLength" in constraints else kind
    if kind == "text":
        field |= _STRING_FORMATS.get(format_, {})
    elif "%" in format_:
        field |= {"format": format_} | ({"type": "timestamptz"} if "%z" in format_ else {})
    if field["name"] in keys:
        field["required"] = True
    return {key: value for key, value in (field | theirs.get("loadbay", {})).items() if value is not None}


def _from_field(ours: dict[str, Any]) -> dict[str, Any]:
    theirs = {"name": ours["name"], "type": _TO.get((ours.get("type") or "").partition("(")[0], "any")}
    if "%" in (ours.get("format") or ""):
        theirs["format"] = ours["format"]
    if constraints := {t: ours[o] for t, o in _CONSTRAINTS.items() if ours.get(o) is not None}:
        theirs["constraints"] = constraints
    understood = _to_field(theirs, [])
    rest = {key: value for key, value in ours.items() if understood.get(key) != value}
    return theirs | ({"loadbay": rest} if rest else {})


def _check_notation(part: dict[str, Any], notation: Any) -> None:
    """We set the spelling of values for a whole file. To ignore what the schema says of it would misread them."""
    for theirs, ours in _NOTATION.items():
        stated, given = part.get(theirs), notation.decimal_mark if ours == "decimal" else getattr(notation, ours)
        if isinstance(stated, list):
            stated = [word for value in stated if (word := value["value"] if isinstance(value, dict) else value)]
            agrees = all(word in given or (ours != "null_values" and word.lower() in given) for word in stated)
        else:
            agrees = not stated or stated == given
        if not agrees:
            raise ValueError(f"it states {theirs}, which Loadbay takes from the format. Set {ours}={stated!r} there.")
