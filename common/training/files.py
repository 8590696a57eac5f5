"""The two ways to write a workdir's files, on a disk and in an object store alike."""

import os

from etils import epath


def is_remote(path: str | os.PathLike[str]) -> bool:
    return "://" in os.fspath(path)


def write_whole(path: epath.Path, content: bytes) -> None:
    """Whole or not at all, which an object store's writes are anyway."""
    if is_remote(path):
        path.write_bytes(content)
        return
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
