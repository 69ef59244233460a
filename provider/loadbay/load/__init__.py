"""The load: its plan, its run, the ledger and the result."""
