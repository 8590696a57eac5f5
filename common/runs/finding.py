"""Finds the workdir that a run already has. Its name cannot tell: an upgrade that adds a setting changes the hash."""

import contextlib
import glob
from collections.abc import Callable, Mapping
from pathlib import Path

from ml_collections import ConfigDict

from newsjax.common.errors import UserError
from newsjax.common.runs.identity import FINGERPRINT, differences, identity, short_name
from newsjax.common.runs.workdir import Record, Workdir


def default_workdir(
    name: str, config: ConfigDict, inputs: Mapping[str, str], resumes: Callable[[Record], bool] | None = None
) -> Path:
    """runs/NAME-HASH: the one that holds this run, under whatever hash, or else a new one.

    `resumes` says whether a record is this run's. By default its identity must be the same.
    """
    own = Path("runs", f"{name}-{short_name(config, inputs)}")
    if Workdir(own).run.exists():
        return own
    for folder in sorted(Path("runs").glob(f"{glob.escape(name)}-{'[0-9a-f]' * 8}")):
        with contextlib.suppress(UserError):  # no run's, or one that cannot be opened
            record = Workdir(folder).read_record()
            if record.fingerprint != inputs[FINGERPRINT]:
                continue
            if resumes(record) if resumes else not differences(record.identity, identity(config, inputs)):
                return folder
    return own
