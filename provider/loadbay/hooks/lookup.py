"""Finds a connection, inside a task or outside one."""

from airflow.sdk import BaseHook, Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from loadbay.options.errors import OptionError


def get_connection(conn_id: str) -> Connection:
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise OptionError(
            f"There is no connection {conn_id!r}. Add it in Airflow; the command line finds it in "
            f"AIRFLOW_CONN_{conn_id.upper()} or a secrets backend."
        ) from None
