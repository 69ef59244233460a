"""What Airflow learns about this provider."""

from typing import Any

from loadbay.hooks.connection_types import CONNECTION_TYPES


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "airflow-provider-loadbay",
        "name": "Loadbay",
        "description": "Loads partner files into databases: exact values, exactly once, with rejects.",
        "connection-types": CONNECTION_TYPES,
        "extra-links": ["loadbay.ui.links.LoadbayLink"],
        "task-decorators": [
            {"name": "loadbay_source", "class-name": "loadbay.operators.source_decorator.loadbay_source"}
        ],
        "config": {
            "loadbay": {
                "description": "Options of the Loadbay provider.",
                "options": {
                    "work_dir": {
                        "description": "Where reader operators keep their output: a folder or an object-storage "
                        "URL that all workers reach.",
                        "version_added": "0.1.0",
                        "type": "string",
                        "example": "s3://aws_default@bucket/loadbay",
                        "default": "{AIRFLOW_HOME}/loadbay",
                    },
                    "work_dir_days": {
                        "description": "The whole days for which a reader's output stays in work_dir. 0 keeps it.",
                        "version_added": "0.1.0",
                        "type": "integer",
                        "example": "30",
                        "default": "7",
                    },
                },
            }
        },
    }
