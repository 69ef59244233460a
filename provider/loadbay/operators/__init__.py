"""Airflow tasks. Each builds an option model and calls the core."""
