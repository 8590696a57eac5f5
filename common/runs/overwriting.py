"""Refuses an output that would replace an input or a workdir's file, or become part of a log."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from etils import epath
from ml_collections import ConfigDict

from newsjax.common.errors import UserError
from newsjax.common.formats import extras, own_files, registry
from newsjax.common.formats.journal import ANSWERS
from newsjax.common.read_options import read_options
from newsjax.common.runs.identity import VECTOR_FILES
from newsjax.common.runs.workdir import Workdir
from newsjax.common.storage import Location, is_remote


class _Tables(NamedTuple):
    """Stands for every name in a log's folder that would be read as one of its tables."""

    folder: Path


Place = Location | _Tables


def guard_output(output: Location, protected: Iterable[Place]) -> None:
    """Each protected place is a file or a folder, which need not exist yet. Any workdir's own files are protected."""
    if is_remote(output):
        return
    # Writing replaces a link itself, but whoever names one may expect its target to change.
    given = Path(output)
    spellings = {given.parent.resolve() / given.name, Path(os.path.realpath(given))}
    reached = {path for one in spellings for path in (one, *one.parents)}
    around = [place for path in reached if _is_workdir(path) for place in _workdir_places(Workdir(path))]
    for place in (*protected, *around):
        if isinstance(place, _Tables):
            if any(_joins(path, place.folder) for path in reached):
                raise UserError(
                    f"Writing {output} would change the log in {place.folder}, which is an input. Name another."
                )
        elif not is_remote(place) and any(_same(path, Path(place)) for path in reached):
            raise UserError(f"Writing {output} would change {place}, which is an input or a run's own. Name another.")


def places_of(config: ConfigDict, workdir: Workdir | None = None, data: Location | None = None) -> list[Place]:
    """All that a run reads: its config, vectors, text model and workdir, its log, and `data` in that one's place."""
    places: list[Place] = [config[key] for key in ("file", *VECTOR_FILES) if config[key]]
    if config.data.text_model and os.path.isdir(config.data.text_model):
        places.append(config.data.text_model)
    if config.data.extras:
        places.append(_Tables(Path(config.data.extras).expanduser()))
        with contextlib.suppress(UserError):  # reading them will say what is wrong
            places += extras.sources(read_options(config.data))
    if config.data.journal:
        journal = Path(config.data.journal).expanduser()
        places += [_Tables(journal), journal / ANSWERS]
    for log in filter(None, (config.data.path, data)):
        places += _log_places(Path(log).expanduser(), config)
    return [*places, *(_workdir_places(workdir) if workdir else [])]


def _log_places(log: Path, config: ConfigDict) -> Iterator[Place]:
    yield _Tables(log)
    with contextlib.suppress(UserError):  # it has moved, or reading it will say what is wrong
        for file in registry.sources(log, read_options(config.data)):
            yield file
            # A table's folder may link to folders elsewhere, and all that they hold is read.
            within = file.relative_to(log).parts if file.is_relative_to(log) else ()
            if len(within) > 1 and own_files.names_a_table(Path(within[0])):
                yield from (log.joinpath(*within[:depth]) for depth in range(1, len(within)))


def _joins(path: Path, log: Path) -> bool:
    return own_files.names_a_table(path) and _same(path.parent, log)


def _is_workdir(folder: Path) -> bool:
    return os.path.isfile(Workdir(folder).run) or os.path.isfile(folder / "sweep.json")


def _workdir_places(workdir: Workdir) -> list[Location]:
    own = [path for path in vars(workdir).values() if isinstance(path, epath.Path) and path != workdir.path]
    return [*own, workdir.reports[0]]


def _same(path: Path, place: Path) -> bool:
    """Case is ignored in a name, as it is in a log's tables and on some disks."""
    with contextlib.suppress(OSError):
        if path.samefile(place):
            return True
    with contextlib.suppress(OSError):
        return path.name.lower() == place.name.lower() and path.parent.samefile(place.parent)
    return False
