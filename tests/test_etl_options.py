"""The page that maps other tools' settings names only options that exist."""

import inspect
import re
from pathlib import Path

import loadbay
from loadbay.options.base import Options


def options_of(public):
    return set(public.model_fields if issubclass(public, Options) else inspect.signature(public.__init__).parameters)


def test_every_named_option_exists():
    page = (Path(__file__).parents[1] / "docs" / "etl-options.md").read_text(encoding="utf-8")
    calls = re.findall(r"`([A-Z]\w+)\(([\w, ]*)\)`", page)

    assert len(calls) > 40
    assert [
        (name, listed) for name, listed in calls if set(re.findall(r"\w+", listed)) - options_of(getattr(loadbay, name))
    ] == []
