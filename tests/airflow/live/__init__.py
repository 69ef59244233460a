"""Tests that share one live Airflow."""
