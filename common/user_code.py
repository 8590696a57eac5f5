"""Runs a user's config, and imports the model that lies beside it."""

import contextlib
import importlib
import os
import runpy
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from newsjax.common.source_code import hash_of, sources_of

_IMPORTED: dict[str, str] = {}  # by a module's name, the hash of its code when it was imported


def run_file(file: Path) -> dict[str, Any]:
    """The names that a config or an experiment defines. It may import its neighbours."""
    with _searching([str(file.absolute().parent)]):
        return runpy.run_path(str(file))


def import_beside(module: str, config_file: str) -> ModuleType:
    """Looks beside the config, then in the current folder, and then wherever Python does."""
    folders = _folders(config_file)
    top = module.partition(".")[0]
    if top == "newsjax":
        return importlib.import_module(module)
    importlib.invalidate_caches()
    found = PathFinder.find_spec(top, folders)
    if found and found.origin and found.origin != getattr(sys.modules.get(top), "__file__", found.origin):
        # Another folder's module has the same name.
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    sources = _sources(module, folders)
    if sources and _IMPORTED.get(module, now := hash_of(sources)) != now:
        # It was edited while this process ran, as in a notebook.
        for name in sources:
            sys.modules.pop(name, None)
    with _searching(folders):
        imported = importlib.import_module(module)
    _IMPORTED[module] = hash_of(_sources(module, folders))
    return imported


def code_hash(module: str, config_file: str) -> str:
    """Of a user's module, with what it imports from beside it. Empty for one of ours, or one that has no file."""
    import_beside(module, config_file)
    sources = _sources(module, _folders(config_file))
    return hash_of(sources) if sources else ""


def _folders(config_file: str) -> list[str]:
    return [os.path.dirname(config_file) or os.getcwd(), os.getcwd()]


def _sources(module: str, folders: Sequence[str]) -> dict[str, Path]:
    """Empty until it is imported. A script or a notebook has none: most of it is not the model."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module == "__main__":
        return {}
    depth = module.count(".") + (Path(file).name == "__init__.py")
    return sources_of(module, Path(file).absolute().parents[depth], list(map(Path, folders)))


@contextlib.contextmanager
def _searching(folders: Sequence[str]) -> Iterator[None]:
    sys.path[:0] = folders
    # Python would trust its .pyc after an edit that keeps the size, within the same second.
    writing, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = writing
        for folder in folders:
            sys.path.remove(folder)
