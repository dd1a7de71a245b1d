"""The contents of an editable wheel, and the build that its loader starts on an import."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from . import editable_loader
from .archives import Contents
from .binaries import build_binaries
from .builder import Builder, site_dirs
from .editable_loader import RECORD, digest
from .messages import reporting_errors
from .metadata import module_path
from .plan import Plan
from .project import Project
from .settings import Settings

if TYPE_CHECKING:
    from .editable_loader import Record

# A rebuild gets the values that these had at the install, whichever shell has started Python.
KEPT_VARIABLES = (
    *("CUDACXX", "CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT", "CUDAARCHS", "TORCH_CUDA_ARCH_LIST"),
    *("CUDAHOSTCXX", "NVCC_CCBIN", "CXX", "CC", "AR"),
    *("CUDAFLAGS", "CPPFLAGS", "CXXFLAGS", "CFLAGS", "LDFLAGS"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "LIBRARY_PATH"),
    *("CUBUILD_LIBRARY_PATH", "CUDNN_ROOT", "NCCL_ROOT", "PKG_CONFIG_PATH"),
)

SYSTEM_FOLDERS = [Path(name) for name in ("/dev", "/etc", "/proc", "/sys", "/usr")]


def editable_files(builder: Builder, plan: Plan) -> Contents:
    """Return the binaries, their loader, and the `.pth` file that leads to the Python sources."""
    project = builder.project
    loader = f"_{project.name}_editable"
    record: Record = {
        "root": str(project.root),
        "modules": {module: module_path(project, module) for module in project.modules},
        "rebuild": builder.settings.rebuild,
        "backend": __file__,
        "settings": dict(builder.settings.given),
        "variables": {name: os.environ.get(name) for name in KEPT_VARIABLES},
        "sources": {str(path): digest(path) for path in _own_sources(builder, plan)},
    }
    lines = list(dict.fromkeys(_path_line(package.parent) for package in project.packages))
    lines.append(f"import {loader}; {loader}.install({list(project.modules)!r})")
    return {
        **build_binaries(builder, plan, {}, f"{loader}/"),
        f"{loader}/__init__.py": Path(editable_loader.__file__),
        f"{loader}/{RECORD}": json.dumps(record, indent=1).encode(),
        f"{loader}.pth": "".join(f"{line}\n" for line in lines).encode(),
    }


@reporting_errors()
def rebuild(record_file: str) -> None:
    """Bring the modules up to date, and print the file of each as JSON."""
    record: Record = json.loads(Path(record_file).read_bytes())
    project = Project.read(Path(record["root"]))
    builder = Builder(project, Settings.read(record["settings"]), editable=True)
    with builder.built_modules() as plan:
        files = {module: str(plan.targets[name].path) for module, name in project.modules.items()}
    print(json.dumps(files))


def _path_line(folder: Path) -> str:
    """Return the line of a `.pth` file that adds a folder to `sys.path`."""
    # Editors and type checkers understand a plain path. But Python reads the file in the locale's
    # encoding, and does not start at all if that fails.
    if str(folder).isascii():
        return str(folder)
    return f"import os, sys; sys.path.append(os.fsdecode({bytes(folder)!r}))"


def _own_sources(builder: Builder, plan: Plan) -> list[Path]:
    """Return the files that the user may edit, of those that the modules were made from."""
    root = builder.project.root
    prefixes = [Path(sys.base_prefix), plan.host_compiler.parent.parent, plan.toolkit]
    installed = [folder.resolve() for folder in [*prefixes, *site_dirs(), *SYSTEM_FOLDERS]]
    installed = [folder for folder in installed if not root.is_relative_to(folder)]
    return [
        path for path in builder.inputs() if not any(folder in path.parents for folder in installed)
    ]
