"""The contents of an editable wheel, and the build that its loader starts on an import."""

import json
import os
import sys
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import TYPE_CHECKING

from . import editable_loader
from .archives import Contents
from .binaries import build_binaries, files_in_build_dir
from .builder import Builder, site_dirs
from .editable_loader import RECORD, digest, release
from .messages import reporting_errors
from .metadata import module_path
from .plan import Plan
from .project import Project
from .settings import Settings

if TYPE_CHECKING:
    from .editable_loader import Built, Record

# A rebuild gets the values that these had at the install, whichever shell has started Python.
KEPT_VARIABLES = (
    *("CUDACXX", "CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT", "CUDAARCHS", "TORCH_CUDA_ARCH_LIST"),
    *("CUDAHOSTCXX", "NVCC_CCBIN", "CXX", "CC", "AR"),
    *("CUDAFLAGS", "CPPFLAGS", "CXXFLAGS", "CFLAGS", "LDFLAGS"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "LIBRARY_PATH"),
    *("CUBUILD_LIBRARY_PATH", "CUDNN_ROOT", "NCCL_ROOT", "PKG_CONFIG_PATH", "CUBUILD_LAZY"),
)

SOURCE_SUFFIXES = {".cu", ".c", ".cc", ".cpp", ".cxx", ".C", ".s", ".S"}

# A new file with one of these is far more likely part of the package than a source of a module.
UNBUILT_SUFFIXES = {"", ".py", ".pyc", ".toml"}

SYSTEM_FOLDERS = [Path(name) for name in ("/dev", "/etc", "/proc", "/sys", "/usr")]


def editable_files(builder: Builder, plan: Plan) -> Contents:
    """Return the binaries, their loader, and the `.pth` file that leads to the Python sources."""
    project = builder.project
    loader = f"_{project.name}_editable"
    binaries = build_binaries(builder, plan, {}, f"{loader}/")
    inputs = builder.inputs()
    sources = [project.root / "pyproject.toml", *_own_sources(project, plan, inputs)]
    folders = [path for path in sources if path.is_dir()]
    files = [path for path in sources if not path.is_dir()]
    globbed = {path.suffix for path in files if path.parent in folders} - UNBUILT_SUFFIXES
    record: Record = {
        "root": str(project.root),
        "installed": {
            "modules": {module: module_path(project, module) for module in project.modules},
            "files": {place: place for place in (name.partition("/")[2] for name in binaries)},
        },
        "rebuild": builder.settings.rebuild,
        "backend": __file__,
        "settings": dict(builder.settings.given),
        "variables": {name: os.environ.get(name) for name in KEPT_VARIABLES},
        "sources": {str(path): digest(path) for path in files},
        "folders": {str(path): sorted(own.name for own in path.iterdir()) for path in folders},
        "suffixes": sorted(SOURCE_SUFFIXES | globbed),
        "releases": {name: release(name) for name in _linked_distributions(inputs)},
    }
    packages = {package.name: str(package) for package in project.packages}
    lines = list(dict.fromkeys(_path_line(package.parent) for package in project.packages))
    lines.append(f"import {loader}; {loader}.install({list(project.modules)!r}, {packages!a})")
    return {
        **binaries,
        f"{loader}/__init__.py": Path(editable_loader.__file__),
        f"{loader}/editable_resources.py": Path(__file__).with_name("editable_resources.py"),
        f"{loader}/{RECORD}": json.dumps(record, indent=1).encode(),
        f"{loader}.pth": "".join(f"{line}\n" for line in lines).encode(),
    }


@reporting_errors()
def rebuild(record_file: str) -> None:
    """Bring the modules up to date, and print where they and their data are, as JSON."""
    record: Record = json.loads(Path(record_file).read_bytes())
    project = Project.read(Path(record["root"]))
    builder = Builder(project, Settings.read(record["settings"]), editable=True)
    with builder.built_modules() as plan:
        files = {place: str(path) for place, path in files_in_build_dir(project, plan).items()}
        modules = {}
        for module in project.modules:
            place = module_path(project, module)
            modules[module] = files[place]
            links = plan.build_dir / ".cubuild" / "modules" / module
            files[place] = str(_named_as_in_wheel(Path(files[place]), links / Path(place).name))
    built: Built = {"modules": modules, "files": files}
    print(json.dumps(built))


def _named_as_in_wheel(module: Path, link: Path) -> Path:
    """Make `link` lead to a module. Its libraries get links too, since it looks beside that."""
    link.parent.mkdir(parents=True, exist_ok=True)
    libraries = {link.with_name(path.name): path for path in module.parent.glob("*.so*")}
    for own, target in {**libraries, link: module}.items():
        if not own.is_symlink() or own.readlink() != target:
            own.unlink(missing_ok=True)
            own.symlink_to(target)
    return link


def _path_line(folder: Path) -> str:
    """Return the line of a `.pth` file that adds a folder to `sys.path`."""
    # Editors and type checkers understand a plain path. But Python reads the file in the locale's
    # encoding, and does not start at all if that fails.
    if str(folder).isascii():
        return str(folder)
    return f"import os, sys; sys.path.append(os.fsdecode({bytes(folder)!r}))"


def _own_sources(project: Project, plan: Plan, inputs: list[Path]) -> list[Path]:
    """Return the files that the user may edit, of those that the modules were made from."""
    root = project.root
    prefixes = [Path(sys.base_prefix), plan.host_compiler.parent.parent, plan.toolkit]
    installed = [folder.resolve() for folder in [*prefixes, *site_dirs(), *SYSTEM_FOLDERS]]
    installed = [folder for folder in installed if not root.is_relative_to(folder)]
    return [path for path in inputs if not any(folder in path.parents for folder in installed)]


def _linked_distributions(inputs: list[Path]) -> list[str]:
    """Return the installed packages, such as torch, whose libraries the modules are linked to."""
    libraries = [path for path in inputs if ".so" in path.suffixes]
    tops = {
        path.relative_to(site).parts[0]
        for site in site_dirs()
        for path in libraries
        if path.is_relative_to(site)
    }
    # NVIDIA's libraries have another name in each release that breaks their users.
    tops.discard("nvidia")
    owners = packages_distributions() if tops else {}
    return sorted({name for top in tops for name in owners.get(top, [])})
