"""Open a .blend file and time one operator: python -m benchmarks.time_operator FILE OPERATOR PROPERTIES"""

import ast
import sys
import time
from operator import attrgetter

import bpy

import blender_addon


def main(blend_path: str, operator_name: str, properties_literal: str) -> None:
    blender_addon.register()
    operator, properties = attrgetter(operator_name)(bpy.ops), ast.literal_eval(properties_literal)
    operator(**properties)  # Warm up on the default scene, to exclude the exporter's import time.
    bpy.ops.wm.open_mainfile(filepath=blend_path, use_scripts=False)
    bpy.context.evaluated_depsgraph_get()
    start_time = time.perf_counter()
    operator(**properties)
    print(f"\nseconds: {time.perf_counter() - start_time}", flush=True)
    blender_addon.unregister()


if __name__ == "__main__":
    main(*sys.argv[1:])
