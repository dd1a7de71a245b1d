"""Finds the extension modules of an editable install, and never loads one that is out of date.

The backend copies this file into the editable wheel, beside the modules as they were built then.
Python runs it at every start, also where cubuild is not installed. So it uses the standard library
alone, and imports most of that only once a module is asked for.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypedDict

    class Record(TypedDict):
        """What the install has noted for the loader."""

        root: str
        modules: dict[str, str]
        """The installed file of each module, relative to the loader's folder."""
        rebuild: bool
        backend: str
        """A file of the backend that built it. An isolated build has left none behind."""
        settings: dict[str, str | list[str]]
        variables: dict[str, str | None]
        sources: dict[str, str | None]
        """The digest that each source had, or `None` for one that was absent."""


RECORD = "record.json"
FOLDER = os.path.dirname(__file__)
SOURCE_SUFFIXES = (".cu", ".c", ".cc", ".cpp", ".cxx", ".C", ".s", ".S")

# The backend sets this, since a command of the build may import the package that is being built.
BUILDING = "CUBUILD_BUILDING_MODULES"

# The current folder may hold files with the names of any packages, so it is not searched.
REBUILD = """import sys
sys.path[:] = [folder for folder in sys.path if folder]
from cubuild._backend.editable import rebuild
rebuild(sys.argv[1])"""


def install(modules: list[str]) -> None:
    sys.meta_path.insert(0, _Finder(modules))


def digest(path: str | os.PathLike[str]) -> str | None:
    """Return what changes when a file is edited, or when a folder gains or loses a source."""
    import hashlib

    if os.path.isdir(path):
        names = [name for name in os.listdir(path) if not name.startswith(".")]
        return "/".join(sorted(name for name in names if name.endswith(SOURCE_SUFFIXES)))
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


class _Finder:
    def __init__(self, modules: list[str]) -> None:
        self._modules = modules
        self._files: dict[str, str] | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in self._modules:
            from importlib.util import spec_from_file_location

            if self._files is None:
                self._files = _current_files(name)
            if name in self._files:
                loader = ExtensionFileLoader(name, self._files[name])
                return spec_from_file_location(name, loader.path, loader=loader)
        # A package that holds nothing but modules has no folder among the sources.
        is_parent = any(module.startswith(f"{name}.") for module in self._modules)
        if is_parent and PathFinder.find_spec(name, path) is None:
            return ModuleSpec(name, None, is_package=True)
        return None


def _current_files(name: str) -> dict[str, str]:
    """Return the file of each module, after a build if one is needed and possible."""
    import json
    from importlib.util import find_spec

    with open(os.path.join(FOLDER, RECORD), "rb") as file:
        record: Record = json.load(file)
    installed = {module: os.path.join(FOLDER, file) for module, file in record["modules"].items()}
    if not record["rebuild"] or BUILDING in os.environ:
        return installed
    # The environment that built them is still there, so cubuild itself can tell what is stale.
    if os.path.exists(record["backend"]) and find_spec("cubuild"):
        return _rebuilt_files(name, record)
    changed = [path for path, old in record["sources"].items() if digest(path) != old]
    if not changed:
        return installed
    if find_spec("cubuild"):
        return _rebuilt_files(name, record)
    raise ImportError(
        f"{name} is out of date, since {changed[0]} has changed; install {record['root']} again, "
        "or install cubuild in this environment so that an import can rebuild it",
        name=name,
    )


def _rebuilt_files(name: str, record: Record) -> dict[str, str]:
    import json
    import subprocess

    variables = {**os.environ, **record["variables"]}
    result = subprocess.run(
        [sys.executable, "-c", REBUILD, os.path.join(FOLDER, RECORD)],
        env={variable: value for variable, value in variables.items() if value is not None},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        raise ImportError(f"{name} could not be rebuilt:\n{result.stderr}", name=name)
    files: dict[str, str] = json.loads(result.stdout.splitlines()[-1])
    return files
