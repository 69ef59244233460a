"""What users declare, and the errors they get. Imports nothing heavier than pydantic."""
