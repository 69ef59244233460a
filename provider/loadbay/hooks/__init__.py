"""Airflow connections, turned into the clients that the core uses."""
