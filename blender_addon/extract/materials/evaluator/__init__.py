"""A NumPy interpreter for a subset of Blender's shader nodes. It evaluates many texels per call."""
