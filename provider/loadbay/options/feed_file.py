"""What a feed file holds besides a `Feed`, and its JSON Schema: `python -m loadbay.options.feed_file` prints it."""

import json
from datetime import datetime
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from loadbay.options.base import OneOrMore, Options
from loadbay.options.feed import Feed
from loadbay.options.formats.base import FORMATS, format_model

_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}


class Scheduling(Options):
    """A feed file's `dag` key. What it leaves out comes from the call of `build_dags`."""

    schedule: str | None = None
    """A cron expression, or a preset such as `@hourly`. With null, it runs only when triggered."""
    timezone: str = "UTC"
    """The schedule's time zone, such as `Europe/Berlin`."""
    start_date: datetime | None = None
    """No run is scheduled before it."""
    description: str | None = None
    """Shown in the list of DAGs."""
    tags: OneOrMore[str] = []
    """Added to the DAG's tags."""
    owner: str | None = None
    """Who answers for the feed."""
    retries: NonNegativeInt | None = None
    """How often a fault that can pass is tried again."""
    retry_delay_seconds: PositiveFloat | None = None
    """The wait before a retry."""
    timeout_seconds: PositiveFloat | None = None
    """The time after which the load is stopped and rolled back."""
    pool: str | None = None
    """The Airflow pool, for example one for each partner's server."""
    queue: str | None = None
    """The executor's queue."""
    priority_weight: PositiveInt | None = None
    """The task's rank among those that wait for a slot."""
    outlets: OneOrMore[str] = []
    """The assets that get an event when something was loaded, by name or URI."""


class _AsWritten(GenerateJsonSchema):
    """Adds the short forms that the models' validators accept."""

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        generated = super().function_before_schema(schema)
        if generated.get("type") != "array":
            return generated
        if "$ref" in generated["items"]:
            return generated | {"items": {"anyOf": [generated["items"], {"type": "string"}]}}
        return {"anyOf": [generated, {"type": "string"}]}


def json_schema() -> dict[str, Any]:
    models: list[type[Options]] = [Feed, Scheduling, *map(format_model, FORMATS)]
    references, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)
    definitions = schema["$defs"]
    for definition in definitions.values():
        for name, option in definition.get("properties", {}).items():
            words = {key: option.pop(key) for key in ("title", "description", "default") if key in option}
            definition["properties"][name] = words | {"anyOf": [option, _TEMPLATE]}
    formats = [references[model, "validation"] | {"required": ["kind"]} for model in models[2:]]
    definitions["FileFormat"] = {"anyOf": [{"enum": list(FORMATS)}, *formats]}
    feed = definitions.pop("Feed")
    feed["properties"]["dag"] = references[Scheduling, "validation"]
    del feed["required"]  # `default_args` can give any option.
    return {"$schema": GenerateJsonSchema.schema_dialect, **feed, "title": "Loadbay feed file", "$defs": definitions}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
