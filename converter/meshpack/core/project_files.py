"""The names of the files and directories that meshpack recognizes in a user's project."""

CONFIG_FILE_NAME = "meshpack.toml"
BUILD_STATE_DIRECTORY = ".meshpack"
BUILD_MANIFEST_PATH = f"{BUILD_STATE_DIRECTORY}/ledger.json"
BUILD_TEXTURE_DIRECTORY = "textures"
SCENE_FILE_SUFFIX = ".scene.json"
USD_EXTENSIONS = (".usd", ".usdc", ".usda", ".usdz")
