"""Writes wheels and source distributions. The same contents always give the same bytes."""

import base64
import csv
import gzip
import hashlib
import io
import os
import stat
import tarfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .messages import BuildError

Contents = dict[str, Path | bytes]
"""The file or the bytes of each member of an archive, by its path there."""

# The first and the last second that a ZIP file can hold.
EARLIEST, LATEST = 315_532_800, 4_354_819_198


def write_wheel(path: Path, contents: Contents, dist_info: str) -> None:
    date = time.gmtime(_timestamp())[:6]
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")

    with _replacing(path) as file, zipfile.ZipFile(file, "w") as wheel:

        def add(name: str, data: bytes, mode: int) -> None:
            member = zipfile.ZipInfo(name, date)
            member.external_attr = (stat.S_IFREG | mode) << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)

        # The format asks for the metadata at the end.
        for name in sorted(contents, key=lambda name: (name.startswith(f"{dist_info}/"), name)):
            data = _data(contents[name])
            add(name, data, _mode(contents[name]))
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([name, f"sha256={digest.decode()}", len(data)])
        rows.writerow([f"{dist_info}/RECORD", "", ""])
        add(f"{dist_info}/RECORD", record.getvalue().encode(), 0o644)


def write_sdist(path: Path, contents: Contents, top: str) -> None:
    timestamp = _timestamp()
    with (
        _replacing(path) as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=0) as compressed,
        tarfile.open(mode="w", fileobj=compressed, format=tarfile.PAX_FORMAT) as archive,
    ):
        for name, source in sorted(contents.items()):
            data = _data(source)
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mode, member.mtime = len(data), _mode(source), timestamp
            archive.addfile(member, io.BytesIO(data))


def write_folder(folder: Path, contents: Contents) -> None:
    for name, source in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_data(source))


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _timestamp() -> int:
    text = os.environ.get("SOURCE_DATE_EPOCH") or str(EARLIEST)
    if not text.isdecimal():
        raise BuildError(f"SOURCE_DATE_EPOCH is `{text}`; give it a number of seconds")
    return min(max(int(text), EARLIEST), LATEST)


def _data(source: Path | bytes) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source


def _mode(source: Path | bytes) -> int:
    return 0o755 if isinstance(source, Path) and source.stat().st_mode & stat.S_IXUSR else 0o644
