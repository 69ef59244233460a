"""Each module has a `run(bench)` that times its jobs beside their peers."""
