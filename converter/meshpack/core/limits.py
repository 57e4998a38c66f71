"""Input size limits, checked before memory is allocated."""

MAX_TRIANGLES = 50_000_000
MAX_FILE_BYTES = 8 << 30
MAX_CLIP_SAMPLES = 200_000
MAX_IMAGE_DIMENSION = 16384
"""Direct3D's limit on the width and height of a texture, in pixels."""
MAX_SEPARATE_INSTANCES = 1000
"""Above this count, an instancer's instances of one mesh are baked into one mesh, to limit draw calls."""
GLTF_BASE_DECODED_BYTES = 256 << 20
GLTF_MAX_EXPANSION = 256
"""A glTF file may decode to `GLTF_BASE_DECODED_BYTES` plus this multiple of its size, with its buffers."""
MAX_CORRECTIVE_TARGETS = 64
"""Per mesh."""
MAX_NESTING = 64
MAX_DIAGNOSTICS = 20
"""A reader stops validating after this many errors."""
