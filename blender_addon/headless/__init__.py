"""Entry points for Blender in background mode."""
