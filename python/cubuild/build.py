"""The build backend: the hooks of PEP 517 and PEP 660, which pip, build and uv call.

Each hook runs in the project's root, and returns the name of what it has written.
"""

from pathlib import Path

from ._backend.archives import write_folder, write_sdist, write_wheel
from ._backend.binaries import build_binaries, warn_of_local_paths
from ._backend.builder import Builder
from ._backend.editable import editable_files
from ._backend.files import package_files, source_files
from ._backend.messages import reporting_errors
from ._backend.metadata import core_metadata, dist_info, wheel_name
from ._backend.project import Project
from ._backend.settings import ConfigSettings, Settings

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def get_requires_for_build_wheel(config_settings: ConfigSettings | None = None) -> list[str]:
    """Return nothing, since `[build-system]` names all that a build needs."""
    return []


get_requires_for_build_editable = get_requires_for_build_wheel
get_requires_for_build_sdist = get_requires_for_build_wheel


@reporting_errors()
def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: ConfigSettings | None = None
) -> str:
    """Write the wheel's `.dist-info` folder. That needs neither a toolkit nor a compiler."""
    project = Project.read(Path.cwd())
    write_folder(Path(metadata_directory), dist_info(project))
    return project.dist_info


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


@reporting_errors()
def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the modules, and write a wheel with them and the packages."""
    project = Project.read(Path.cwd())
    builder = Builder(project, Settings.read(config_settings), editable=False)
    packaged = package_files(project)
    path = Path(wheel_directory, wheel_name(project))
    with builder.built_modules() as plan:
        binaries = build_binaries(builder, plan, packaged)
        warn_of_local_paths(project, plan, binaries)
        write_wheel(path, {**packaged, **binaries, **dist_info(project)}, project.dist_info)
    return path.name


@reporting_errors()
def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the modules, and write a wheel that takes the packages from the project's folder."""
    project = Project.read(Path.cwd())
    builder = Builder(project, Settings.read(config_settings), editable=True)
    path = Path(wheel_directory, wheel_name(project))
    with builder.built_modules() as plan:
        files = editable_files(builder, plan)
        write_wheel(path, {**files, **dist_info(project)}, project.dist_info)
    return path.name


@reporting_errors()
def build_sdist(sdist_directory: str, config_settings: ConfigSettings | None = None) -> str:
    """Write a source distribution. That needs neither a toolkit nor a compiler."""
    project = Project.read(Path.cwd())
    path = Path(sdist_directory, f"{project.stem}.tar.gz")
    files = source_files(project, path.resolve())
    write_sdist(path, {**files, "PKG-INFO": core_metadata(project)}, project.stem)
    return path.name
