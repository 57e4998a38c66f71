"""Benchmarks of meshpack against peer tools. Run `python -m benchmarks`; see docs/performance.md."""
