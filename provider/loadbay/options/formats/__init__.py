"""An option model for each file format."""
