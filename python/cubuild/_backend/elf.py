"""What the loader reads in a program or a shared library."""

from dataclasses import dataclass
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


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


def dynamic_names(path: Path) -> list[str]:
    """Return the symbols and the libraries that a file defines or needs. One of data has none."""
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return []
        section = ELFFile(file).get_section_by_name(".dynstr")
        return section.data().decode(errors="replace").split("\0") if section else []


def needed_symbols(path: Path) -> list[str]:
    """Return the symbols that the loader must find in other libraries for a binary."""
    with path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else []
        return [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"]


def module_names(path: Path) -> set[str]:
    """Return the names under which Python can import a library: those of its entry functions."""
    symbols = dynamic_names(path)
    entries = [symbol for symbol in symbols if symbol.startswith(("PyInit_", "PyModExport_"))]
    return {symbol.partition("_")[2] for symbol in entries}


def has_lazy_objects(path: Path) -> bool:
    """Tell whether a file has objects whose kernels compile at their first use."""
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" and ELFFile(file).has_section(".cubuild_lazy")
