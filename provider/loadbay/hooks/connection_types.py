"""The connection types that this provider adds, with their forms. Every `airflow` command imports it."""

from typing import Any

CONNECTION_TYPES: list[dict[str, Any]] = []
