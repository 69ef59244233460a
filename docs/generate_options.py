"""Writes options.md from the option models."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ByteSize
from pydantic.fields import FieldInfo

import loadbay
from loadbay.options.base import Options
from loadbay.options.feed_file import Scheduling
from loadbay.options.formats.base import FORMATS, FileFormat, TextFormat, format_model
from loadbay.options.input import Input
from loadbay.options.notation import Notation

PAGE = Path(__file__).with_name("options.md")
INTRODUCTION = """# Options

Generated from the option models by `docs/generate_options.py`. Operators, feed files and the command line share them.
"""


def page() -> str:
    operators = [getattr(loadbay, name) for name in loadbay.__all__ if name.endswith(("Operator", "Sensor"))]
    first = [loadbay.Feed, Input, loadbay.Field, Notation, TextFormat, *map(format_model, FORMATS)]
    models = list(dict.fromkeys([*first, *(model for operator in operators for model in operator.models), Scheduling]))
    for model in models:
        models += [
            inner
            for field in model.model_fields.values()
            for inner in inner_models(field.annotation)
            if inner not in models
        ]
    models = [model for model in dict.fromkeys(models) if model is not FileFormat]
    return "\n".join([INTRODUCTION, *(section(model, models) for model in models)])


def section(model: type[Options], models: list[type[Options]]) -> str:
    base = next((other for other in model.__mro__[1:] if other in models and model is not Input), None)
    also = f" It also has the options of {link(base)}." if base else ""
    inherited = base.model_fields if base else {}
    rows = [
        f"| `{name}` | {values(field)} | {default(field)} | {one_line(field.description or '')} |"
        for name, field in model.model_fields.items()
        if name != "kind" and (name not in inherited or field.description != inherited[name].description)
    ]
    table = ["| Option | Values | Default | |", "|---|---|---|---|", *rows, ""] if rows else []
    return "\n".join([f"## {model.__name__}", "", one_line(model.__doc__ or "") + also, "", *table])


def inner_models(annotation: Any) -> Iterator[type[Options]]:
    if isinstance(annotation, type) and issubclass(annotation, Options):
        yield annotation
    for argument in get_args(annotation):
        yield from inner_models(argument)


def values(field: FieldInfo) -> str:
    return ", ".join(sorted(set(kinds(field.annotation))))


def kinds(annotation: Any) -> Iterator[str]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from kinds(argument)
    elif origin is Literal:
        yield from (f"`{value}`" if str(value).strip() else "a space" for value in arguments)
    elif origin in (list, dict):
        inner = next(inner_models(annotation), None)
        yield origin.__name__ + (f" of {link(inner)}" if inner else "")
    elif inner := next(inner_models(annotation), None):
        yield "a format" if inner is FileFormat else link(inner)
    elif annotation is not NoneType:
        names = {str: "text", int: "number", float: "number", bool: "bool", ByteSize: "bytes"}
        yield names.get(annotation, getattr(annotation, "__name__", "").lower())


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, ByteSize):
        return value.human_readable()
    return (
        "" if value in (None, [], {}) or isinstance(value, Options) else one_line(f"`{json.dumps(value, default=str)}`")
    )


def link(model: type[Options]) -> str:
    return f"[{model.__name__}](#{model.__name__.lower()})"


def one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text).strip().replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
