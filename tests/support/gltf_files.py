"""Construction of glTF documents for tests, independent of the reader."""

import base64
import json
import struct

import numpy as np

from meshpack.core.options import Options
from meshpack.core.report import Report
from meshpack.pipeline.load import load_scene
from meshpack.transforms.convert_space import convert_space, resolve_space
from meshpack.transforms.pose import pose_scene
from tests.support.assets import make_png
from tests.support.levels import make_translation

WOOD_PNG = make_png((160, 100, 40))
TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
QUARTER_TURN_Z = [0, 0, 0.5**0.5, 0.5**0.5]
COMPONENT_TYPES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class GltfBuilder:
    """Without `scenes`, every root node is in the scene."""

    def __init__(self):
        self.document = {"asset": {"version": "2.0"}}
        self.binary = b""

    def add_element(self, table, **members):
        self.document.setdefault(table, []).append(members)
        return len(self.document[table]) - 1

    def add_view(self, data, **members):
        offset = len(self.binary)
        self.binary += data + bytes(-len(data) % 4)
        return self.add_element("bufferViews", buffer=0, byteOffset=offset, byteLength=len(data), **members)

    def add_accessor(self, values, dtype="f4", **members):
        """`members` may supply another `bufferView`."""
        values = np.array(values, dtype).reshape(len(values), -1)
        if "bufferView" not in members:
            members["bufferView"] = self.add_view(values.tobytes())
        layout = {
            "componentType": COMPONENT_TYPES[dtype],
            "type": _TYPES[values.shape[1]],
            "count": len(values),
        }
        return self.add_element("accessors", **{**layout, **members})

    def make_primitive(self, indices=None, material=None, mode=4, targets=(), **attributes):
        """An attribute is an accessor index or an array of floats."""

        def add_accessors(arrays):
            return {
                name: values if isinstance(values, int) else self.add_accessor(values)
                for name, values in arrays.items()
            }

        primitive = {"attributes": add_accessors({"POSITION": TRIANGLE, **attributes}), "mode": mode}
        if indices is not None:
            primitive["indices"] = self.add_accessor(indices, "u2")
        if material is not None:
            primitive["material"] = material
        if targets:
            primitive["targets"] = list(map(add_accessors, targets))
        return primitive

    def add_mesh(self, **primitive_arguments):
        return self.add_element("meshes", primitives=[self.make_primitive(**primitive_arguments)])

    def add_node(self, name, **members):
        return self.add_element("nodes", name=name, **members)

    def add_texture(self, **sampler):
        image = self.add_element(
            "images", name="wood", bufferView=self.add_view(WOOD_PNG), mimeType="image/png"
        )
        return self.add_element("textures", source=image, sampler=self.add_element("samplers", **sampler))

    def add_skin(self, joints, inverse_binds, **members):
        matrices = self.add_accessor(np.swapaxes(inverse_binds, 1, 2))
        return self.add_element("skins", joints=joints, inverseBindMatrices=matrices, **members)

    def add_animation(self, name, *channels):
        """A channel is (node, path, interpolation, times, values)."""
        samplers = [
            {
                "input": self.add_accessor(times),
                "output": self.add_accessor(values),
                "interpolation": interpolation,
            }
            for _, _, interpolation, times, values in channels
        ]
        targets = [
            {"sampler": index, "target": {"node": node, "path": path}}
            for index, (node, path, *_) in enumerate(channels)
        ]
        return self.add_element("animations", name=name, samplers=samplers, channels=targets)

    def write_file(self, path, buffer_uri=None):
        """A .gltf file gets a data URI, unless there is a `buffer_uri`. The caller writes that file."""
        buffer = {"byteLength": len(self.binary)}
        if path.suffix != ".glb":
            data_uri = f"data:application/octet-stream;base64,{base64.b64encode(self.binary).decode()}"
            buffer["uri"] = data_uri if buffer_uri is None else buffer_uri
        document = {"buffers": [buffer], **self.document}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            encode_glb(document, self.binary) if path.suffix == ".glb" else json.dumps(document).encode()
        )
        return path

    def load_scene(self, directory, warning_codes=(), **options):
        """Return the scene in glTF's own space, after asserting the codes of its warnings."""
        report = Report()
        scene = load_scene(self.write_file(directory / "model.glb"), Options(**options), report)
        assert [warning.code for warning in report.warnings] == list(warning_codes)
        return convert_space(scene, resolve_space(Options(target="vulkan"), scene.space))


def encode_glb(document, binary):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    )
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def decode_glb(data):
    """Return the document and the binary chunk."""
    text_end = 20 + int.from_bytes(data[12:16], "little")
    return json.loads(data[20:text_end]), data[text_end + 8 :]


def make_triangle_builder(**primitive_arguments):
    builder = GltfBuilder()
    builder.add_node("Triangle", mesh=builder.add_mesh(**primitive_arguments))
    return builder


def get_world_corners(scene, clip=None, time=0):
    """Return the (n, 3) posed world-space triangle corners of every node, by its name."""
    corners = {}
    for mesh in pose_scene(scene, clip, time).meshes:
        positions = mesh.attributes["position"][mesh.indices]
        instances = mesh.instances and zip(mesh.instances.names, mesh.instances.matrices, strict=True)
        for name, matrix in instances or [(mesh.name, np.eye(4))]:
            corners[name] = positions @ matrix[:3, :3].T + matrix[:3, 3]
    return corners


def make_feature_builder():
    """Return a small document with most features of the reader."""
    builder = GltfBuilder()
    transform = {"KHR_texture_transform": {"offset": [0.5, 0], "rotation": 1, "scale": [2, 2]}}
    texture = {
        "index": builder.add_texture(wrapS=33071, magFilter=9728),
        "texCoord": 0,
        "extensions": transform,
    }
    material = builder.add_element(
        "materials",
        name="Wood",
        alphaMode="MASK",
        alphaCutoff=0.25,
        normalTexture={"index": 0, "scale": 2},
        emissiveFactor=[1, 0, 0],
        pbrMetallicRoughness={
            "baseColorTexture": texture,
            "baseColorFactor": [1, 1, 0, 1],
            "metallicFactor": 0,
        },
        extensions={
            "KHR_materials_transmission": {"transmissionFactor": 0.5},
            "KHR_materials_ior": {"ior": 1.3},
        },
    )
    sparse = {
        "count": 1,
        "indices": {"bufferView": builder.add_view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": builder.add_view(np.float32([0, 0, 1]).tobytes())},
    }
    deltas = builder.add_element("accessors", componentType=5126, type="VEC3", count=3, sparse=sparse)
    skinned = builder.add_mesh(
        indices=[0, 1, 2],
        material=material,
        targets=[{"POSITION": deltas}],
        NORMAL=[[0, 0, 1]] * 3,
        TANGENT=[[1, 0, 0, 1]] * 3,
        TEXCOORD_0=builder.add_accessor([[0, 0], [65535, 0], [0, 65535]], "u2", normalized=True),
        JOINTS_0=builder.add_accessor([[0, 1, 0, 0]] * 3, "u1"),
        WEIGHTS_0=[[0.5, 0.5, 0, 0]] * 3,
    )
    builder.document["meshes"][skinned] |= {"weights": [0.5], "extras": {"targetNames": ["Lift"]}}
    strip = builder.add_mesh(
        mode=5, POSITION=[*TRIANGLE, [1, 1, 0]], COLOR_0=np.eye(4, 3), _HEAT=[1, 2, 3, 4]
    )
    instancing = {"attributes": {"TRANSLATION": builder.add_accessor([[1, 0, 0], [2, 0, 0]])}}
    prop = builder.add_node("Prop", mesh=strip, extensions={"EXT_mesh_gpu_instancing": instancing})
    hand = builder.add_node("Hand", translation=[0, 1, 0], rotation=QUARTER_TURN_Z, children=[prop])
    arm = builder.add_node("Arm", matrix=make_translation(1, 0, 0).T.ravel().tolist(), children=[hand])
    skin = builder.add_skin([hand, arm], [make_translation(-1, -1, 0), make_translation(-1, 0, 0)])
    body = builder.add_node("Body", mesh=skinned, skin=skin, extras={"health": [1, {"max": 2.5}]})
    camera = builder.add_element("cameras", type="perspective", perspective={"yfov": 1, "znear": 0.1})
    builder.document["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "spot", "spot": {}}]}}
    eye = builder.add_node(
        "Eye", camera=camera, scale=[1, -2, 1], extensions={"KHR_lights_punctual": {"light": 0}}
    )
    builder.document["scene"] = builder.add_element("scenes", name="Main", nodes=[arm, body, eye])
    builder.add_animation(
        "Wave",
        (hand, "rotation", "LINEAR", [0, 0.25], [[0, 0, 0, 1], QUARTER_TURN_Z]),
        (eye, "translation", "STEP", [0, 0.125], [[0, 0, 0], [1, 0, 0]]),
        (body, "weights", "CUBICSPLINE", [0, 0.25], [0, 0, 1, 1, 1, 0]),
    )
    return builder
