"""Where files are, and how they are wrapped."""
