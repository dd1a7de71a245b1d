"""What the loader reads in a program or a shared library."""

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile


@dataclass(frozen=True)
class Needs:
    libraries: list[str]
    run_path: list[Path]

    @classmethod
    def of(cls, path: Path) -> "Needs":
        with path.open("rb") as file:
            section = ELFFile(file).get_section_by_name(".dynamic")
            tags = list(section.iter_tags()) if isinstance(section, DynamicSection) else []
        libraries = [tag.needed for tag in tags if hasattr(tag, "needed")]
        lists = [getattr(tag, name, "") for name in ("runpath", "rpath") for tag in tags]
        origin = str(path.resolve().parent)
        text = ":".join(lists).replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
        return cls(libraries, [Path(folder).resolve() for folder in text.split(":") if folder])

    def find(self, library: str) -> Path | None:
        """Return the library that the run path leads to. One of the system's gives `None`."""
        paths = (folder / library for folder in self.run_path)
        return next((path for path in paths if path.is_file()), None)


def module_names(path: Path) -> set[str]:
    """Return the names under which Python can import a library: those of its entry functions."""
    with path.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".dynstr")
        symbols = section.data().decode(errors="replace").split("\0") if section else []
    entries = [symbol for symbol in symbols if symbol.startswith(("PyInit_", "PyModExport_"))]
    return {symbol.partition("_")[2] for symbol in entries}
