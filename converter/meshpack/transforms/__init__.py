"""Functions from scene to scene, one operation per module."""
