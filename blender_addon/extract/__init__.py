"""Extraction of the scene model from Blender's data."""
