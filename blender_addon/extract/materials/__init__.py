"""Conversion of Blender materials to model materials.

`graph` resolves node links. `evaluator` reduces the shaders to one term per slot and evaluates it on probe
values, and `inputs` classifies the result. `reader` assembles the material from copied images and from the
results of `extract/baking/`.
"""
