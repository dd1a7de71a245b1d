"""Which of the project's files go into a source distribution, and which into a wheel."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from .editable_loader import MARKS
from .ignoring import Gitignore, Tracked
from .messages import BuildError, warn
from .project import MANIFEST, Project, is_below

OUTPUT_FOLDERS = ("build", "dist", "wheelhouse")
PYTHON_SUFFIXES = (".py", ".pyi")


def source_files(project: Project, archive: Path) -> dict[str, Path]:
    """Return the files of the source distribution `archive`, by their paths in it."""
    readme = project.metadata.readme
    needed = [project.root / "pyproject.toml", project.root / MANIFEST, *project.license_files]
    needed += [readme.file] if readme and readme.file else []
    # Earlier archives may lie where this one goes.
    chosen = [
        path
        for path in _chosen(project, [project.root])
        if path.parent != archive.parent or not path.name.endswith((".whl", ".tar.gz"))
    ]
    return {_relative(path, project.root): path for path in [*chosen, *needed]}


def package_files(project: Project) -> dict[str, Path]:
    """Return the files of the project's packages, by their paths in the wheel."""
    excluded = _patterns(project.wheel_exclude, "`tool.cubuild.wheel-exclude`")
    chosen = _chosen(project, project.packages)
    files = {}
    for package in project.packages:
        own = [path for path in chosen if path.is_relative_to(package)]
        if not own:
            raise BuildError(
                f"every file of the package `{_relative(package, project.root)}` is ignored or "
                "excluded; name its files in `tool.cubuild.include`"
            )
        for path in own:
            if not excluded.match_file(_relative(path, project.root)):
                files[_relative(path, package.parent)] = path
    for module in project.modules:
        stem = module.replace(".", "/")
        if f"{stem}/__init__.py" in files:
            raise BuildError(f"`{module}` is both a package and a module; rename one of them")
        # Python could prefer what another tool once built in place to the new module.
        leftover = re.compile(re.escape(stem) + r"(\.[^./]+)?\.so")
        files = {name: path for name, path in files.items() if not leftover.fullmatch(name)}
    return files


def _chosen(project: Project, tops: list[Path]) -> list[Path]:
    """Return the files at or below `tops` that neither git ignores nor the project excludes."""
    excluded = _patterns(project.exclude, "`tool.cubuild.exclude`")
    walk = _Walk(project, tops, excluded, Tracked(project.root))
    files = {*walk.below(project.root, [], (), is_ignored=False), *_included(project)}
    return sorted(path for path in files if not excluded.match_file(_relative(path, project.root)))


def _included(project: Project) -> Iterator[Path]:
    for pattern in project.include:
        if not is_below(project.root / pattern, project.root):
            raise BuildError(f"`tool.cubuild.include` has `{pattern}`; stay within the project")
        # pathlib's own `**` matches no files before Python 3.13.
        names = [
            name
            for suffix in ("", "/**")
            for name in glob.glob(pattern + suffix, root_dir=project.root, recursive=True)  # noqa: PTH207
        ]
        paths = [project.root / name for name in names if "__pycache__" not in name]
        files = [path for path in paths if path.is_file()]
        if not files:
            raise BuildError(f"`tool.cubuild.include` has `{pattern}`, which names no file")
        yield from files


@dataclass(frozen=True)
class _Walk:
    """A search of the project that follows symbolic links, since an archive holds copies."""

    project: Project
    tops: list[Path]
    excluded: GitIgnoreSpec
    tracked: Tracked

    def below(
        self,
        folder: Path,
        gitignores: list[Gitignore],
        above: tuple[Path, ...],
        *,
        is_ignored: bool,
    ) -> Iterator[Path]:
        """Give the files in a folder. In one that `is_ignored`, only tracked files count."""
        root = self.project.root
        if folder.resolve() in above:
            raise BuildError(
                f"the link `{_relative(folder, root)}` leads to a folder that holds it; "
                "remove it, or add it to `tool.cubuild.exclude`"
            )
        # A source distribution holds only what has been chosen already.
        if (folder / ".gitignore").is_file() and not self._is_distribution():
            gitignores = [*gitignores, Gitignore.read(folder / ".gitignore")]
        for path in folder.iterdir():
            if self._is_left_out(path):
                continue
            # The nearest file that says anything about the path decides.
            verdicts = (file.ignores(path) for file in reversed(gitignores))
            verdict = is_ignored or next((own for own in verdicts if own is not None), None)
            is_marked = path.is_dir() and any((path / mark).exists() for mark in MARKS)
            if is_marked and verdict is not False:
                continue
            if verdict and not self._is_kept(path, in_ignored_folder=is_ignored):
                continue
            if path.is_dir():
                # Git tracks a link as a whole, so no pattern applies to the files behind it.
                is_whole = bool(verdict) and path.is_symlink() and self.tracked.has(path)
                yield from self.below(
                    path,
                    [] if is_whole else gitignores,
                    (*above, folder.resolve()),
                    is_ignored=bool(verdict) and not is_whole,
                )
            elif path.is_file():
                yield path
            elif not path.exists():
                raise BuildError(
                    f"the link `{_relative(path, root)}` leads nowhere; "
                    "mend it, or add it to `tool.cubuild.exclude`"
                )

    def _is_distribution(self) -> bool:
        return (self.project.root / "PKG-INFO").is_file() and not self.tracked.is_known()

    def _is_left_out(self, path: Path) -> bool:
        if not any(path.is_relative_to(top) or top.is_relative_to(path) for top in self.tops):
            return True
        if path.name.startswith(".") or path.name == "__pycache__" or path.suffix == ".pyc":
            return True
        slash = "/" if path.is_dir() else ""
        if slash and path.parent == self.project.root and path.name in OUTPUT_FOLDERS:
            return True
        return self.excluded.match_file(_relative(path, self.project.root) + slash)

    def _is_kept(self, path: Path, *, in_ignored_folder: bool) -> bool:
        """Tell whether a path belongs to the project although a `.gitignore` matches it."""
        if self.tracked.has(path):
            return True
        is_packaged = any(path.is_relative_to(package) for package in self.project.packages)
        if not is_packaged or self.tracked.is_known():
            return False
        # Git cannot tell, but a package that lacks some of its code is of no use.
        inside = path.rglob("*") if path.is_dir() else [path]
        is_code = any(own.suffix in PYTHON_SUFFIXES for own in inside)
        if in_ignored_folder and not is_code:
            warn(
                f"`{_relative(path, self.project.root)}` is left out, since a .gitignore matches "
                "it and git does not know the project; `tool.cubuild.include` can add it"
            )
        return is_code


def _patterns(lines: list[str], origin: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error) as error:
        raise BuildError(f"{origin} has a wrong pattern: {error}") from error


def _relative(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()
