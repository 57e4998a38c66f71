"""Lossless compression of an .mpk file, as specified in docs/mpk-compression.md."""
