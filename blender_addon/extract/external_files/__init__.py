"""The external files that Blender reads to evaluate the exported objects.

`usage` finds the data-blocks that those objects use, and the other modules list the files of one data-block.
Blender's path lists cannot replace them: `bpy.utils.blend_paths` does not say which data-block stores a path,
and `bpy.data.file_path_map` (absent in 4.2) omits point caches, sequence frames and paths in modifier inputs.
"""
