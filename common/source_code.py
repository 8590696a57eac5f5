"""A hash of a user's module and of the user's other modules that it imports."""

import ast
import functools
import hashlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def sources_of(module: str, root: Path, folders: Sequence[Path]) -> dict[str, Path]:
    """By name, the files that `module` may import from its own package in `root`, or from `folders`."""
    found: dict[str, Path] = {}
    waiting = list(_with_parents(module))
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in found or top == "newsjax" or top in sys.stdlib_module_names:
            continue
        if file := _file_of(name, [root] if top == module.partition(".")[0] else folders):
            found[name] = file
            package = name if file.name == "__init__.py" else name.rpartition(".")[0]
            waiting += [one for imported in _imports(file, package) for one in _with_parents(imported)]
    return found


def hash_of(sources: dict[str, Path]) -> str:
    """Comments, docstrings and layout do not count. Nor does `get_config`, whose settings a run records itself."""
    texts = [(name, _meaning(file.read_bytes())) for name, file in sorted(sources.items())]
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]


def _with_parents(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


def _file_of(name: str, roots: Sequence[Path]) -> Path | None:
    stem = name.replace(".", "/")
    files = (root / file for root in roots for file in (f"{stem}/__init__.py", f"{stem}.py"))
    return next((file for file in files if file.is_file()), None)


def _imports(file: Path, package: str) -> Iterator[str]:
    """Some of the names are not modules'."""
    for node in ast.walk(_tree(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield from (".".join(filter(None, (above, node.module, alias.name))) for alias in node.names)


@functools.lru_cache(256)
def _tree(source: bytes) -> ast.Module:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # importing it says so, if it is ever imported
        return ast.parse(f"source = {source!r}")
    tree.body = [node for node in tree.body if not (isinstance(node, ast.FunctionDef) and node.name == "get_config")]
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


@functools.lru_cache(256)
def _meaning(source: bytes) -> str:
    return ast.unparse(_tree(source))  # `ast.dump` differs between versions of Python
