"""Diagnostics, options, limits and file access. Importing this package does not import NumPy."""
