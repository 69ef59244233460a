"""The base of all option models: names are checked at once, values once templates are rendered."""

import difflib
import operator
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic._internal._model_construction import ModelMetaclass

from loadbay.options.errors import OptionError

# `schema` is our option's public name, and a deprecated method of pydantic's.
warnings.filterwarnings("ignore", message='Field name "schema".* shadows')

T = TypeVar("T")


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Regex = Annotated[str, AfterValidator(_compiles)]
OneOrMore = Annotated[list[T], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Deferring(ModelMetaclass):
    def __call__(cls: Any, **values: Any) -> Any:
        cls.check_names(values)
        return cls.model_construct(**values) if _is_templated(values) else cls.parse(values)


class Options(BaseModel, metaclass=_Deferring):
    """Holds Jinja and task outputs unchecked, so that a DAG file can build it; `parse` checks everything."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True, hide_input_in_errors=True
    )

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Build the model from rendered values, or raise `OptionError`."""
        values = plain(values)
        if isinstance(values, Mapping):
            cls.check_names(values)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [_describe(cls.__name__, fault["loc"], fault["msg"]) for fault in error.errors()]
        raise OptionError("; ".join(faults))

    @classmethod
    def model_for(cls, values: Mapping[str, Any]) -> "type[Options] | None":
        """The model that these values belong to, or None while a template hides it."""
        return cls

    @classmethod
    def check_names(cls, values: Mapping[str, Any]) -> None:
        """Refuse an unknown option, however deep."""
        if (model := cls.model_for(values)) is None:
            return
        for name, value in values.items():
            if name not in model.model_fields:
                raise OptionError(f"{model.__name__} has no option {name!r}. {choices(name, model.model_fields)}")
            _check_nested(model.model_fields[name].annotation, value)

    def given(self) -> dict[str, Any]:
        """The options that were set, as plain dicts and lists."""
        return {name: plain(getattr(self, name)) for name in type(self).model_fields if name in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some options changed."""
        return self.parse(self.given() | changes)


def plain(value: Any) -> Any:
    """Turn models into dicts and paths into text: Airflow renders and stores only plain containers."""
    if isinstance(value, Options):
        return value.given()
    # Airflow knows a mapped task's data by its identity, and would render a copy as a template.
    if isinstance(value, dict):
        items = {key: plain(item) for key, item in value.items()}
        return value if all(map(operator.is_, items.values(), value.values())) else items
    if isinstance(value, list | tuple):
        listed = [plain(item) for item in value]
        return value if isinstance(value, list) and all(map(operator.is_, listed, value)) else listed
    if isinstance(value, os.PathLike) or hasattr(type(value), "storage_options"):
        return str(value)
    return value


def choices(wrong: str, valid: Iterable[str]) -> str:
    """The sentence that follows an unknown name."""
    names = list(valid)
    close = difflib.get_close_matches(str(wrong), names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def _check_nested(annotation: Any, value: Any) -> None:
    if isinstance(annotation, _Deferring) and issubclass(annotation, Options) and isinstance(value, dict):
        annotation.check_names(value)
    elif getattr(annotation, "__origin__", None) is list and isinstance(value, list):
        for item in value:
            _check_nested(get_args(annotation)[0], item)
    elif getattr(annotation, "__origin__", None) not in (dict, list):
        for option in get_args(annotation):
            _check_nested(option, value)


def _is_templated(value: Any) -> bool:
    value = plain(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return any(map(_is_templated, value))
    return "{{" in value or "{%" in value if isinstance(value, str) else hasattr(type(value), "resolve")


def _describe(model: str, place: tuple[int | str, ...], message: str) -> str:
    names = [str(part) for part in place if "[" not in str(part)]
    return f"{'.'.join(names) or model}: {message.removeprefix('Value error, ')}"
