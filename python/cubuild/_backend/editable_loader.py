"""Finds the extension modules of an editable install, and never loads one that is out of date.

The backend copies this file into the editable wheel, beside the modules as they were built then.
Python runs it at every start, also where cubuild is not installed. So it uses the standard library
alone, and imports most of that only once a module is asked for.

A wheel has a package's Python files, modules and data in one folder. Here they lie apart, so the
finders and loaders of such packages show them together to `pkgutil` and `importlib.resources`.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import ModuleType
    from typing import TypedDict

    from .editable_resources import Reader

    class Built(TypedDict):
        """Where the results of one build are."""

        modules: dict[str, str]
        """The file of each module, by its import name."""
        files: dict[str, str]
        """Those files and all that come with them, by their paths in a wheel."""

    class Record(TypedDict):
        """What the install has noted for the loader."""

        root: str
        installed: Built
        """The files of the install's own build, relative to the loader's folder."""
        rebuild: bool
        backend: str
        """A file of the backend that built it. An isolated build has left none behind."""
        settings: dict[str, str | list[str]]
        variables: dict[str, str | None]
        sources: dict[str, str | None]
        """The digest that each source had, or `None` for one that was absent."""
        folders: dict[str, list[str]]
        """The names in each folder that a glob has listed."""
        suffixes: list[str]
        """A new file in such a folder is taken for a source if it has one of these."""
        releases: dict[str, str | None]
        """The release of each installed package that the modules are linked to."""


RECORD = "record.json"
FOLDER = os.path.dirname(__file__)

# A folder with one of these is a virtual environment, a conda environment or a build directory.
MARKS = ("pyvenv.cfg", "conda-meta", ".cubuild")

# The backend sets this, since a command of the build may import the package that is being built.
BUILDING = "CUBUILD_BUILDING_MODULES"

# The current folder may hold files with the names of any packages, so it is not searched.
REBUILD = """import sys
sys.path[:] = [folder for folder in sys.path if folder]
from cubuild._backend.editable import rebuild
rebuild(sys.argv[1])"""

_modules: list[str] = []
_folders: dict[str, str] = {}
"""The folder of each package that has a module in it or below it, by the package's name."""
_built: Built | None = None


def install(modules: list[str], sources: dict[str, str]) -> None:
    """Take over these modules. `sources` has the folders of the top-level packages."""
    _modules.extend(modules)
    for module in modules:
        top, *rest = module.split(".")
        for depth in range(len(rest)):
            folder = sources.get(top) or os.path.join(FOLDER, top)
            _folders[".".join([top, *rest[:depth]])] = os.path.join(folder, *rest[:depth])
    sys.meta_path.insert(0, _Finder())
    sys.path_hooks.insert(0, _FolderFinder)


def digest(path: str | os.PathLike[str]) -> str | None:
    """Return what changes when a file is edited."""
    import hashlib

    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def release(distribution: str) -> str | None:
    """Return the first two numbers of an installed package's version."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        return ".".join(version(distribution).split(".")[:2])
    except PackageNotFoundError:
        return None


def built_file(path: str) -> str | None:
    """Return the built file that a wheel would have at this path among the sources, if any."""
    place = _place_of_built(path)
    return _current(place)["files"].get(place) if place else None


def built_files_below(path: str) -> dict[str, str]:
    """Return the built files that a wheel would have in this folder, by their paths in it."""
    place = _place_of_built(path)
    files = _current(place)["files"] if place else {}
    start = f"{place}/"
    return {own.removeprefix(start): file for own, file in files.items() if own.startswith(start)}


class _Finder:
    """Finds the modules, and the packages above them."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in _modules:
            return _module_spec(name)
        if name not in _folders:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None:
            # A package that holds nothing but modules has no folder among the sources.
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [_folders[name]]
        if spec.loader is None and len(list(spec.submodule_search_locations or [])) == 1:
            spec.loader = _NamespaceLoader()  # type: ignore[assignment]
        elif type(spec.loader) is SourceFileLoader:
            spec.loader = _SourceLoader(name, spec.loader.path)
        return spec

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """List the top-level modules for `pkgutil`."""
        return ((prefix + module, False) for module in _modules if "." not in module)


class _FolderFinder:
    """Python's usual finder for the folder of a package, with the modules that belong in it."""

    def __init__(self, path: str) -> None:
        packages = [name for name, folder in _folders.items() if _is_same_folder(path, folder)]
        if not packages:
            raise ImportError("this folder holds no editable module", path=path)
        self.path, self._package = path, packages[0]
        self._usual = machinery.FileFinder(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_SourceLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        module = f"{self._package}.{name.rpartition('.')[2]}"
        if module in _modules:
            return _module_spec(module, name)
        return self._usual.find_spec(name, target)

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """List the modules for `pkgutil`, each with whether it is a package."""
        from pkgutil import iter_importer_modules  # type: ignore[attr-defined]

        found = dict(iter_importer_modules(self._usual, ""))
        for package, _, name in (module.rpartition(".") for module in _modules):
            if package == self._package:
                found[name] = False
        return ((prefix + name, found[name]) for name in sorted(found))

    def invalidate_caches(self) -> None:
        self._usual.invalidate_caches()


class _SourceLoader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        # Python reads the code through this method too, which must not start a build.
        is_code = os.fspath(path).endswith((".py", ".pyc"))
        return super().get_data(path if is_code else built_file(os.fspath(path)) or path)

    def get_resource_reader(self, name: str | None = None) -> Reader:  # type: ignore[override]
        from .editable_resources import Reader

        return Reader(os.path.dirname(self.path))


class _NamespaceLoader:
    """Loads a package that has no `__init__.py`."""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = None

    def get_resource_reader(self, name: str) -> Reader:
        from .editable_resources import Reader

        return Reader(_folders[name])


def _module_spec(module: str, name: str | None = None) -> ModuleSpec | None:
    from importlib.util import spec_from_file_location

    file, name = _current(module)["modules"].get(module), name or module
    if file is None:
        return None
    return spec_from_file_location(name, file, loader=machinery.ExtensionFileLoader(name, file))


def _is_same_folder(path: str, folder: str) -> bool:
    # Python asks about every folder that it imports from, so names are compared first.
    path = os.path.normpath(path)
    has_its_name = os.path.basename(path) == os.path.basename(folder)
    return has_its_name and os.path.realpath(path) == os.path.realpath(folder)


def _place_of_built(path: str) -> str | None:
    """Return the path in a wheel of a path among the sources, if something built may be there."""
    places = [
        name + spell(path).removeprefix(spell(folder))
        for spell in (os.path.abspath, os.path.realpath)
        for name, folder in _folders.items()
        if "." not in name and f"{spell(path)}/".startswith(f"{spell(folder)}/")
    ]
    if not places:
        return None
    known = (_built or _record()["installed"])["files"]
    is_known = any(f"{own}/".startswith(f"{places[0]}/") for own in known)
    return places[0] if is_known or not os.path.exists(path) else None


def _record() -> Record:
    import json

    with open(os.path.join(FOLDER, RECORD), "rb") as file:
        record: Record = json.load(file)
    return record


def _current(name: str) -> Built:
    """Return the files that this process uses. `name` is what has been asked for."""
    global _built
    if _built is None:
        _built = _up_to_date(name, _record())
    return _built


def _up_to_date(name: str, record: Record) -> Built:
    """Return the installed files, or those of a new build if one is needed and possible."""
    from importlib.util import find_spec

    modules, files = record["installed"]["modules"], record["installed"]["files"]
    installed: Built = {
        "modules": {module: os.path.join(FOLDER, file) for module, file in modules.items()},
        "files": {place: os.path.join(FOLDER, file) for place, file in files.items()},
    }
    if not record["rebuild"] or BUILDING in os.environ:
        return installed
    # The environment that built them is still there, so cubuild itself can tell what is stale.
    if os.path.exists(record["backend"]) and find_spec("cubuild"):
        return _rebuilt_files(name, record)
    change = next(_changes(record), None)
    if change is None:
        return installed
    if find_spec("cubuild"):
        return _rebuilt_files(name, record)
    raise ImportError(
        f"{name} is out of date, since {change}; install {record['root']} again, "
        "or install cubuild in this environment so that an import can rebuild it",
        name=name,
    )


def _changes(record: Record) -> Iterator[str]:
    for path, old in record["sources"].items():
        if digest(path) != old:
            yield f"{path} has changed"
    for folder, names in record["folders"].items():
        new = set(os.listdir(folder) if os.path.isdir(folder) else []) - set(names)
        if any(_holds_source(os.path.join(folder, own), tuple(record["suffixes"])) for own in new):
            yield f"{folder} has changed"
    for distribution, old in record["releases"].items():
        if (now := release(distribution)) not in (old, None):
            yield f"it was built against {distribution} {old}, and this environment has {now}"


def _holds_source(path: str, suffixes: tuple[str, ...]) -> bool:
    if os.path.basename(path).startswith("."):
        return False
    if not os.path.isdir(path):
        return path.endswith(suffixes)
    names = os.listdir(path)
    is_marked = any(mark in names for mark in MARKS)
    return not is_marked and any(_holds_source(os.path.join(path, own), suffixes) for own in names)


def _rebuilt_files(name: str, record: Record) -> Built:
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
    built: Built = json.loads(result.stdout.splitlines()[-1])
    return built
