"""Read-only checks, statistics and descriptions of a model."""
