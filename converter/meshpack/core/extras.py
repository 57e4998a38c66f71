"""The check for a package that one of meshpack's optional extras installs."""

from importlib.util import find_spec

from .diagnostics import MeshpackError


def format_install_instruction(extra: str) -> str:
    return f'run pip install ".[{extra}]" in meshpack\'s source directory'


def make_missing_extra_error(feature: str, package: str, extra: str, alternative: str = "") -> MeshpackError:
    """`alternative` is a second remedy that needs no installation, such as "use 'meshpack preview'"."""
    remedy = ", or ".join(filter(None, (f"To install it, {format_install_instruction(extra)}", alternative)))
    return MeshpackError(f"{feature} requires the package {package}", remedy, code="missing-dependency")


def require_extra(feature: str, module: str, extra: str) -> None:
    """Raise unless `module`, which `feature` needs and `extra` installs, can be imported."""
    if not find_spec(module):
        raise make_missing_extra_error(feature, module, extra)
