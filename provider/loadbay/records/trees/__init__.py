"""XML elements and JSON values, handled by column: a `Nodes` is one place in many records."""
