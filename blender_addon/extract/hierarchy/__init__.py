"""Extraction for `--transforms hierarchy`: the node tree, its components and custom properties."""
