"""The two ways to write a file, on a disk and in an object store alike: whole, or by appending."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from etils import epath

Location = str | os.PathLike[str]
DRAFT = ".draft-"  # begins the name of a folder that is still being written


def is_remote(path: Location) -> bool:
    return "://" in os.fspath(path)


@contextmanager
def replacing(path: Location) -> Iterator[Path]:
    """A scratch path on a disk, for a file or a folder of files. If all goes well, it takes the place of `path`."""
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=Path(path).parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, Path(path).name)
        yield draft
        for file in Path(scratch).rglob("*"):
            if file.is_file():
                with file.open("r+b") as written:  # or a power cut could leave the right size and no content
                    os.fsync(written)
        if draft.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        draft.replace(path)


def write_whole(path: epath.PathLike, content: bytes) -> None:
    """Whole or not at all, which an object store's writes are anyway."""
    with nullcontext(path) if is_remote(path) else replacing(path) as draft:
        epath.Path(draft).write_bytes(content)


@contextmanager
def writing_folder(path: epath.Path) -> Iterator[epath.Path]:
    """An empty folder that becomes `path`. An object store cannot rename, so there it is `path` itself."""
    with nullcontext(path) if is_remote(path) else replacing(path) as draft:
        folder = epath.Path(draft)
        folder.rmtree(missing_ok=True)
        folder.mkdir()
        yield folder


class GrowingFile:
    """An object store cannot append, so there the whole file is written again at each `flush`."""

    def __init__(self, path: epath.Path) -> None:
        self._path = path
        self._held = bytearray(path.read_bytes() if is_remote(path) and path.exists() else b"")

    def append(self, content: bytes) -> None:
        if is_remote(self._path):
            self._held += content
        else:
            with self._path.open("ab") as file:
                file.write(content)

    def flush(self) -> None:
        if is_remote(self._path):
            self._path.write_bytes(bytes(self._held))
        else:
            with self._path.open("ab") as file:
                os.fsync(file)
