"""Cuts tables from nested documents: a `Tree` streams the top records, and `tables` does the rest for every format."""
