"""The pages in Airflow's UI, and what tasks store for them."""
