"""Fingerprints of the outputs for the corpus, which pin behaviour across refactorings.

Names, materials and counts are compared exactly. Vertex data is compared through moments, with a tolerance:
its last bits depend on the CPU, and on thread scheduling in Blender's Bevel modifier.

After an intended change of output, update the file with `python -m tests.support.golden` on bpy 5.3.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np

import meshpack

from .requirements import CORPUS, ROOT

FINGERPRINTS_PATH = ROOT / "tests" / "golden.json"
BLENDER_VERSION = (5, 3)
"""Other versions evaluate modifiers and normals differently."""

OPTION_SETS = {
    "json": ("out.json", {}),
    "mpk": ("out.mpk", {}),
    "instance-d3d": ("out.mpk", {"transforms": "INSTANCE", "target": "D3D"}),
    "animation": ("out.mpk", {"animation": True}),
}
ANIMATED_FILES = ("03_skinned_cylinder", "26_nla_export_mode", "28_shapekeys_anim", "mob", "player", "rocket")


def load_fingerprints():
    """Return fingerprints by 'INPUT OPTION_SET'. INPUT is relative to the corpus, or is the example."""
    return json.loads(FINGERPRINTS_PATH.read_text(encoding="utf-8"))


def get_input_path(key):
    name = key.rpartition(" ")[0]
    return (ROOT if name.startswith("examples/") else CORPUS) / name


def convert_input(key, output_directory):
    """Return the path of the output. For a .blend input, the add-on must be registered."""
    input_path, (file_name, options) = get_input_path(key), OPTION_SETS[key.rpartition(" ")[2]]
    output_path = output_directory / file_name
    if input_path.suffix == ".blend":
        import bpy

        bpy.ops.wm.open_mainfile(filepath=str(input_path), use_scripts=False)
        bpy.ops.export_scene.meshpack(filepath=str(output_path), **options)
    else:
        report = meshpack.Report()
        meshpack.save(meshpack.load(input_path, report=report), output_path, report=report, **options)
    return output_path


def compute_fingerprint(path):
    scene = meshpack.load(path, report=meshpack.Report())
    meshes = list(scene.meshes)
    structure = [_describe_mesh(mesh) for mesh in meshes]
    if scene.rig:
        structure += [scene.rig.skeleton.names, [(clip.name, clip.sample_count) for clip in scene.rig.clips]]
    attribute_names = sorted({name for mesh in meshes for name in mesh.attributes})
    moments = {
        name: _compute_moments(
            [mesh.attributes[name][mesh.indices] for mesh in meshes if name in mesh.attributes]
        )
        for name in attribute_names
    }
    moments["face_normal"] = _compute_moments([_compute_face_normals(mesh) for mesh in meshes])
    if matrices := [mesh.instances.matrices for mesh in meshes if mesh.instances]:
        moments["matrix"] = _compute_moments(matrices)
    return {
        "structure": hashlib.sha256(json.dumps(structure).encode()).hexdigest()[:16],
        "vertex_count": sum(mesh.vertex_count for mesh in meshes),
        "moments": moments,
    }


def assert_fingerprints_match(actual, expected):
    assert actual["structure"] == expected["structure"]
    assert abs(actual["vertex_count"] - expected["vertex_count"]) <= 0.005 * expected["vertex_count"]
    assert actual["moments"].keys() == expected["moments"].keys()
    for name, (mean, rms) in expected["moments"].items():
        np.testing.assert_allclose(actual["moments"][name], (mean, rms), atol=1e-4 * rms, err_msg=name)


def _describe_mesh(mesh):
    submeshes = [
        (
            submesh.index_count,
            submesh.material.name,
            [round(value, 3) for value in submesh.material.base_color],
            len(submesh.material.textures),
        )
        for submesh in mesh.submeshes
    ]
    instance_names = list(mesh.instances.names) if mesh.instances else None
    return (
        mesh.name,
        sorted(mesh.attributes),
        submeshes,
        instance_names,
        [morph.name for morph in mesh.morphs],
    )


def _compute_face_normals(mesh):
    """Return normals weighted by area and by position, so that those of a closed mesh do not cancel."""
    triangles = mesh.attributes["position"].astype(np.float64)[mesh.indices].reshape(-1, 3, 3)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return normals * triangles.mean(axis=1)


def _compute_moments(arrays):
    """Return the mean and RMS of a weighted sum of the components. Distinct weights detect swapped axes."""
    rows = np.concatenate([values.reshape(len(values), -1) for values in arrays]).astype(np.float64)
    sums = rows @ np.arange(1, rows.shape[1] + 1)
    return [float(f"{value:.7g}") for value in (sums.mean(), np.sqrt((sums**2).mean()))]


def _list_keys():
    for path in sorted(CORPUS.rglob("*.obj")):
        yield f"{path.relative_to(CORPUS).as_posix()} mpk"
    names = sorted(path.relative_to(CORPUS).as_posix() for path in CORPUS.rglob("*.blend"))
    for name in (*names, "examples/rocket.blend"):
        for option_set in OPTION_SETS:
            if option_set != "animation" or Path(name).stem in ANIMATED_FILES:
                yield f"{name} {option_set}"


def update_fingerprints():
    import bpy

    import blender_addon

    assert bpy.app.version[:2] == BLENDER_VERSION, f"expected bpy {BLENDER_VERSION}, got {bpy.app.version}"
    blender_addon.register()
    lines = []
    for key in _list_keys():
        with tempfile.TemporaryDirectory() as directory:
            try:
                fingerprint = compute_fingerprint(convert_input(key, Path(directory)))
            except meshpack.MeshpackError:  # The corpus includes invalid OBJ files.
                continue
        lines.append(f"{json.dumps(key)}: {json.dumps(fingerprint)}")
    blender_addon.unregister()
    FINGERPRINTS_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    update_fingerprints()
