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


def run_file(file: Path) -> dict[str, Any]:
    """The names that a config or an experiment defines. It may import its neighbours."""
    with _searching([str(file.absolute().parent)]):
        return runpy.run_path(str(file))


def import_beside(module: str, config_file: str) -> ModuleType:
    """Looks beside the config, then in the current folder, and then wherever Python does."""
    folders = [os.path.dirname(config_file) or os.getcwd(), os.getcwd()]
    top = module.partition(".")[0]
    if top == "newsjax":
        return importlib.import_module(module)
    importlib.invalidate_caches()
    found = PathFinder.find_spec(top, folders)
    if found and found.origin and found.origin != getattr(sys.modules.get(top), "__file__", found.origin):
        # Another folder's module has the same name.
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    with _searching(folders):
        return importlib.import_module(module)


@contextlib.contextmanager
def _searching(folders: Sequence[str]) -> Iterator[None]:
    sys.path[:0] = folders
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(folder)
