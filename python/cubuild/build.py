"""The build backend: the hooks of PEP 517 and PEP 660, which pip, build and uv call.

Each hook runs in the project's root, and returns the name of what it has written.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packaging.tags import Tag

from ._backend.archives import write_folder, write_sdist, write_wheel
from ._backend.binaries import build_binaries, refuse_lazy_objects, warn_of_local_paths
from ._backend.builder import Builder
from ._backend.compatibility import (
    installed_torch,
    may_use_torch,
    require_torch_release,
    uses_python,
)
from ._backend.editable import editable_files
from ._backend.files import package_files, source_files
from ._backend.messages import reporting_errors
from ._backend.metadata import core_metadata, dist_info, for_every_python, tag, wheel_name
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
    """Write the wheel's `.dist-info` folder.

    That needs neither a toolkit nor a compiler, unless the modules decide which torch it requires.
    """
    project, settings = _read(config_settings)
    if may_use_torch(project) and installed_torch():
        with _wheel_files(project, settings) as (_, wheel_tag):
            write_folder(Path(metadata_directory), dist_info(project, wheel_tag))
        return project.dist_info
    return prepare_metadata_for_build_editable(metadata_directory, config_settings)


@reporting_errors()
def prepare_metadata_for_build_editable(
    metadata_directory: str, config_settings: ConfigSettings | None = None
) -> str:
    """Write the `.dist-info` folder of an install that is rebuilt for whichever torch is there."""
    project, _ = _read(config_settings)
    write_folder(Path(metadata_directory), dist_info(project, tag(project)))
    return project.dist_info


@reporting_errors()
def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the modules, and write a wheel with them and the packages."""
    project, settings = _read(config_settings)
    with _wheel_files(project, settings) as (files, wheel_tag):
        path = Path(wheel_directory, wheel_name(project, wheel_tag))
        write_wheel(path, {**files, **dist_info(project, wheel_tag)}, project.dist_info)
    return path.name


@reporting_errors()
def build_editable(
    wheel_directory: str,
    config_settings: ConfigSettings | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the modules, and write a wheel that takes the packages from the project's folder."""
    project, settings = _read(config_settings)
    builder = Builder(project, settings, editable=True)
    path = Path(wheel_directory, wheel_name(project, tag(project)))
    with builder.built_modules() as plan:
        files = editable_files(builder, plan)
        write_wheel(path, {**files, **dist_info(project, tag(project))}, project.dist_info)
    return path.name


@reporting_errors()
def build_sdist(sdist_directory: str, config_settings: ConfigSettings | None = None) -> str:
    """Write a source distribution. That needs neither a toolkit nor a compiler."""
    project, _ = _read(config_settings)
    if may_use_torch(project):
        project.metadata.dynamic_metadata = ["Requires-Dist"]
    path = Path(sdist_directory, f"{project.stem}.tar.gz")
    files = source_files(project, path.resolve())
    write_sdist(path, {**files, "PKG-INFO": core_metadata(project)}, project.stem)
    return path.name


def _read(config_settings: ConfigSettings | None) -> tuple[Project, Settings]:
    settings = Settings.read(config_settings)
    return Project.read(Path.cwd(), settings.local_version), settings


@contextmanager
def _wheel_files(project: Project, settings: Settings) -> Iterator[tuple[dict[str, Path], Tag]]:
    """Build the modules, add to the project's requirements, and give the wheel's files and tag."""
    builder = Builder(project, settings, editable=False)
    packaged = package_files(project)
    with builder.built_modules() as plan:
        binaries = build_binaries(builder, plan, packaged)
        refuse_lazy_objects({**packaged, **binaries})
        warn_of_local_paths(project, plan, binaries)
        require_torch_release(project, binaries.values())
        is_for_one = uses_python([*packaged.values(), *binaries.values()])
        binaries = binaries if is_for_one else for_every_python(project, binaries)
        yield {**packaged, **binaries}, tag(project, uses_python=is_for_one)
