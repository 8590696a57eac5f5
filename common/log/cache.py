"""Opens a log, preparing it only when its files, the options or the preparing code have changed.

The cache has a folder for each path and options. An entry in it is named by a hash of the files and the code, and
never changes. Saving one deletes the others that no job is using.
"""

import functools
import hashlib
import json
import os
import shutil
import uuid
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from newsjax.common.errors import UserError
from newsjax.common.log import readers
from newsjax.common.log.log import Log
from newsjax.common.log.store import load_log, save_log
from newsjax.common.read_options import ReadOptions
from newsjax.common.storage import DRAFT, replacing

# The modules of this package that decide what an entry holds.
BUILDER = (
    *("admission", "build", "cache", "columns", "events", "fingerprint", "ids", "impressions"),
    *("log", "merge", "ragged", "readers", "sorting", "store"),
)
# Files are told apart by content while they total this many bytes, which takes about a millisecond.
_HASHED_BYTES = 1 << 21
_SEAL = "seal"
# By entry. Each mapped array keeps a file open, so the runs of a process share their log.
_OPEN = weakref.WeakValueDictionary[Path, Log]()


def cache_dir() -> Path:
    """$NEWSJAX_CACHE, or else newsjax/ in the XDG cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "newsjax"
    return Path(os.environ.get("NEWSJAX_CACHE") or default).expanduser().absolute()


def open_log(path: str, options: ReadOptions, requests: Path | None = None) -> Log:
    """The log at `path`, or the demo if it is empty, with what the companion files of `requests` add to it."""
    data = Path(path).expanduser() if path else None
    if data:
        options = replace(options, demo_users=ReadOptions.demo_users, seed=ReadOptions.seed)  # the demo's alone
    files, requests = _sources(data, options, requests)
    unread = _unread(data, options)  # the log's notes name them

    until = options.journal_until  # each night has another, and must take the place of the last in the cache

    def key() -> str:
        return _hash([_code(), [str(file.absolute()) for file in files], str(requests), unread, until, _stamp(files)])

    folder = (
        cache_dir()
        / "logs"
        / _hash([str(data and data.resolve()), vars(replace(options, journal_until="")), bool(requests)])
    )
    wanted = key()
    if log := _find(folder, wanted):
        return log
    with _locked(folder):
        if log := _find(folder, wanted):
            return log
        log = _prepare(data, options, requests)
        # If a file changed as it was read, no later run may take this entry.
        name = wanted if key() == wanted else "changed"
        entry = folder / f"{name}-{uuid.uuid4().hex}"
        _save(log, entry)
        with _writing():
            return _open(entry)


def _sources(data: Path | None, options: ReadOptions, requests: Path | None) -> tuple[list[Path], Path | None]:
    """Every file to be read, and `requests` if it adds any."""
    files: list[Path] = []
    if data:
        from newsjax.common.formats import registry

        files = registry.sources(data, options)
    if options.extras:
        from newsjax.common.formats import extras

        files += extras.sources(options)
    if options.journal:
        from newsjax.common.formats import journal

        files += journal.sources(options, data)
    if requests:
        from newsjax.common.formats.request_files import companion_sources

        known = {file.resolve() for file in files}
        if added := [file for file in companion_sources(requests) if file.resolve() not in known]:
            return files + added, requests.absolute()
    return files, None


def _unread(data: Path | None, options: ReadOptions) -> list[str]:
    if not data:
        return []
    from newsjax.common.formats import registry

    return registry.unread(data, options)


def _prepare(data: Path | None, options: ReadOptions, requests: Path | None) -> Log:
    from newsjax.common.formats.extras import Extras
    from newsjax.common.log.build import build_log
    from newsjax.common.log.merge import merge, with_journal

    extras = Extras(options)
    options = extras.for_log(options)
    if data:
        from newsjax.common.formats import registry

        tables = registry.read(data, options)
    else:
        from newsjax.common.simulator import demo

        tables = demo.read(options)
    if requests:
        from newsjax.common.formats.request_files import read_companions

        tables = merge(tables, read_companions(requests, options))
    tables = extras.join(tables)
    if options.journal:
        from newsjax.common.formats import journal

        tables = with_journal(tables, journal.read(options, tables.fields))
    return build_log(tables, options.target_channel)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=dict).encode()).hexdigest()[:32]


@functools.cache
def _code() -> str:
    here = Path(__file__).parent
    parsers = [file for name in ("formats", "simulator", "tabular") for file in (here.parent / name).glob("*.py")]
    builder = [here / f"{name}.py" for name in BUILDER]
    return _hash([pl.__version__, _stamp([*sorted(parsers), *builder])])


def _stamp(files: Sequence[Path]) -> str:
    """Changes when any of the files does. Unlike the time of modification, the time of change cannot be set back."""
    try:
        stats = [file.stat() for file in files]
        if sum(stat.st_size for stat in stats) <= _HASHED_BYTES:
            return _hash([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return _hash([(stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])


def _seal(entry: Path) -> bytes:
    return _stamp(sorted(file for file in entry.iterdir() if file.name != _SEAL)).encode()


def _find(folder: Path, key: str) -> Log | None:
    """None if the entry is absent or damaged, or another run is removing it."""
    for entry in folder.glob(f"{key}-*"):
        with suppress(OSError, ValueError, EOFError, UserError, pl.exceptions.PolarsError):
            if (entry / _SEAL).read_bytes() == _seal(entry):
                return _open(entry)
    return None


def _open(entry: Path) -> Log:
    if log := _OPEN.get(entry):
        return log
    with ExitStack() as holding:
        holding.enter_context(readers.hold(entry))
        log = _OPEN[entry] = load_log(entry)
        weakref.finalize(log, holding.pop_all().close)
    return log


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from newsjax.common.locks import locked

    with ExitStack() as stack:
        with _writing():
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds readers' histories
            stack.enter_context(locked(folder.with_suffix(".lock")))
        yield


def _save(log: Log, entry: Path) -> None:
    with _writing():
        entry.parent.mkdir(exist_ok=True)
        for older in list(entry.parent.iterdir()):
            if older.name.startswith(DRAFT):  # a killed job's, since this one holds the folder
                shutil.rmtree(older, ignore_errors=True)
            else:
                readers.delete_if_unused(older)
        with replacing(entry) as draft:
            draft.mkdir()
            save_log(log, draft)
            (draft / readers.MARK).touch()
            (draft / _SEAL).write_bytes(_seal(draft))


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise UserError(
            f"Cannot write the prepared log to {cache_dir()}: {error}. If the disk is full, free some space; "
            "or set NEWSJAX_CACHE to another folder."
        ) from error
