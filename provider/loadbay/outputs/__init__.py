"""What is written outside the database."""
