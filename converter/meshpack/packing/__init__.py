"""Conversion between a `Scene` and `Packed` GPU buffers."""
