"""Picking, unwrapping, parsing and converting: all that needs no destination."""
