"""The command lines with which each command's help opens."""

EXAMPLES: dict[str, tuple[str, ...]] = {
    "export": (
        "ship.blend -o ship.json",
        "level.blend -o level.json --transforms hierarchy",
        "hero.blend -o hero.mpk --animation --target vulkan",
    ),
    "validate": ("ship.json", "ship.json hero.glb --strict --json"),
    "pack": (
        "ship.blend -o ship.mpk --target d3d",
        "hero.glb -o hero.mpk --animation --target webgpu --preset release",
        "assets -o built --textures ktx2 --lods 3 --watch",
    ),
    "unpack": ("ship.mpk -o ship.json", "hero.mpk -o pose.json --clip Walk --time 0.5"),
    "inspect": ("ship.mpk", "ship.blend --layout compact --json"),
    "codegen": (
        "--lang loader -o mpk.h",
        "--lang loader-js -o mpk.js",
        "ship.mpk --lang hlsl -o vertex.hlsl",
    ),
    "preview": (
        "ship.mpk -o ship.png",
        "hero.mpk -o pose.png --clip Walk --time 0.5",
        "level.mpk -o level.png --show nodes",
    ),
    "view": ("ship.mpk", "hero.blend --clip Walk"),
    "addon": ("-o dist",),
}
