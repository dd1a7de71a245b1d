"""Shows `importlib.resources` the folder of an editable package as its wheel would have it.

The Python files lie among the sources, and the modules and their data elsewhere. Like the loader,
this file is copied into the editable wheel, and uses the standard library alone.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PosixPath
from typing import IO, TYPE_CHECKING, Any

# In the editable wheel, the loader is the package that holds this file.
if TYPE_CHECKING:
    from .editable_loader import built_file, built_files_below
else:
    from . import built_file, built_files_below


class Folder(PosixPath):
    """A folder among the sources, whose entries include the built files that belong in it."""

    def joinpath(self, *names: str | os.PathLike[str]) -> Any:
        return _located(Path(self, *names))

    def __truediv__(self, name: str | os.PathLike[str]) -> Any:
        return self.joinpath(name)

    def exists(self, **options: Any) -> bool:
        return Path(self).exists(**options) or self.is_dir()

    def is_dir(self, **options: Any) -> bool:
        return Path(self).is_dir(**options) or bool(built_files_below(str(self)))

    def iterdir(self) -> Generator[Any]:
        names = {name.partition("/")[0] for name in built_files_below(str(self))}
        if Path(self).is_dir() or not names:
            names.update(path.name for path in Path(self).iterdir())
        yield from (self / name for name in sorted(names))

    def glob(self, pattern: str, **options: Any) -> Generator[Any]:
        built = built_files_below(str(self))
        matching = [name for name in built if _matches(name.split("/"), Path(pattern).parts)]
        paths = {*Path(self).glob(pattern, **options), *(Path(self, name) for name in matching)}
        yield from map(_located, sorted(paths))

    def rglob(self, pattern: str, **options: Any) -> Generator[Any]:
        return self.glob(f"**/{pattern}", **options)


class Reader:
    """What a loader gives to `importlib.resources`. Older code calls the methods after `files`."""

    def __init__(self, folder: str) -> None:
        self._folder = Folder(folder)

    def files(self) -> Folder:
        return self._folder

    def open_resource(self, name: str) -> IO[bytes]:
        return Path(self._folder / name).open("rb")

    def resource_path(self, name: str) -> str:
        return str(self._folder / name)

    def is_resource(self, name: str) -> bool:
        return Path(self._folder / name).is_file()

    def contents(self) -> Iterator[str]:
        return (path.name for path in self._folder.iterdir())


def _located(path: Path) -> Path:
    """Return the real place of what the wheel would have at `path`."""
    if file := built_file(str(path)):
        return Path(file)
    return Folder(path) if built_files_below(str(path)) else path


def _matches(names: list[str], patterns: tuple[str, ...]) -> bool:
    if not patterns or not names:
        return not patterns and not names
    if patterns[0] == "**":
        return _matches(names, patterns[1:]) or _matches(names[1:], patterns)
    return fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])
