"""Batches of records, their conversion to types, and the inference of types."""
