"""cubuild, a build system for CUDA. `cubuild.build` is its build backend for Python packages."""

from importlib.metadata import distribution
from pathlib import Path

__all__ = ["program"]


def program() -> Path:
    """Return the `cubuild` program that was installed with this package, whatever `PATH` holds."""
    installed = distribution("cubuild")
    names = ("cubuild", "cubuild.exe")
    recorded = [Path(file.locate()) for file in installed.files or [] if file.name in names]
    # `pip install --target` moves programs into the target after it has recorded their places.
    moved = [Path(__file__).parent.parent / "bin" / name for name in names]
    for path in [*moved, *recorded]:
        if path.is_file():
            return path.resolve()
    raise FileNotFoundError("the package cubuild has lost its program; install it again")
