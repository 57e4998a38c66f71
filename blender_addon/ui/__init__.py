"""The export operator, its dialog and the material and object panels."""
