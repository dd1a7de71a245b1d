"""The wheel's tag, and the files of its `.dist-info` folder."""

import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

from packaging.tags import Tag, sys_tags

from .archives import Contents
from .project import Project


def stable_abi(project: Project) -> int | None:
    """Return the project's `abi3`, unless the running interpreter could not load such modules."""
    has_stable_abi = sys.implementation.name == "cpython" and not sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    )
    if project.abi3 is not None and has_stable_abi and project.abi3 <= sys.version_info.minor:
        return project.abi3
    return None


def module_path(project: Project, module: str) -> str:
    """Return where in the wheel the module with this import name lies."""
    suffix: str = ".abi3.so" if stable_abi(project) else sysconfig.get_config_var("EXT_SUFFIX")
    return module.replace(".", "/") + suffix


def for_every_python(project: Project, binaries: dict[str, Path]) -> dict[str, Path]:
    """Return the wheel's binaries with the name for each module that every interpreter finds."""
    names = {module_path(project, it): it.replace(".", "/") + ".so" for it in project.modules}
    return {names.get(place, place): path for place, path in binaries.items()}


def tag(project: Project, *, uses_python: bool = True) -> Tag:
    # A manylinux tag is a promise about the build machine's libraries, which auditwheel checks.
    platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    if not uses_python:
        return Tag("py3", "none", platform)
    if minor := stable_abi(project):
        return Tag(f"cp3{minor}", "abi3", platform)
    own = next(iter(sys_tags()))
    return Tag(own.interpreter, own.abi, platform)


def wheel_name(project: Project, wheel_tag: Tag) -> str:
    return f"{project.stem}-{wheel_tag}.whl"


def core_metadata(project: Project) -> bytes:
    return bytes(project.metadata.as_rfc822())


def dist_info(project: Project, wheel_tag: Tag) -> Contents:
    """Return all of the folder but RECORD, by the files' paths in the wheel."""
    wheel = (
        "Wheel-Version: 1.0\n"
        f"Generator: cubuild {version('cubuild')}\n"
        "Root-Is-Purelib: false\n"
        f"Tag: {wheel_tag}\n"
    )
    files: Contents = {"METADATA": core_metadata(project), "WHEEL": wheel.encode()}
    if entry_points := _entry_points(project):
        files["entry_points.txt"] = entry_points.encode()
    for path in project.license_files:
        files[f"licenses/{path.relative_to(project.root).as_posix()}"] = path
    return {f"{project.dist_info}/{name}": contents for name, contents in files.items()}


def _entry_points(project: Project) -> str:
    metadata = project.metadata
    groups = {
        "console_scripts": metadata.scripts,
        "gui_scripts": metadata.gui_scripts,
        **metadata.entrypoints,
    }
    return "\n".join(
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in entries.items())
        for group, entries in groups.items()
        if entries
    )
