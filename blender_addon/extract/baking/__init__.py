"""Baking of the material inputs that are not a factor times an image times a vertex color, with Cycles.

`baker` runs the passes. `variants` finds the meshes to bake, `tiles` bakes the textures that meshes share,
and `atlas` bakes all others. Both describe their work as jobs for `cycles`.
"""
