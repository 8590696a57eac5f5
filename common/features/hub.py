"""The files of a pretrained model, in a folder or on Hugging Face."""

import importlib
from pathlib import Path
from typing import Any

from newsjax.common.errors import UserError

_OFF = "turn pretrained text off with --config.data.text_model="
# The commit that a bare name stands for. Any other model's is the one first fetched, which each run records.
PINNED = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}


class Absent(UserError):
    """A file that the model does not have, as far as can be told."""


def is_folder(model: str) -> bool:
    folder = Path(model).expanduser()
    return folder.is_dir() or folder.is_absolute() or model.startswith(".")


def unpinned(model: str) -> str:
    return model if is_folder(model) else model.partition("@")[0]


def text_library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(
            f"data.text_model needs {name}. In the newsjax checkout, run `pip install '.[text]'`, or {_OFF}"
        ) from None


def locate(model: str, *names: str) -> Path:
    """The first of `names` that the model has. A copy that was fetched before is used without asking the hub."""
    folder = Path(model).expanduser()
    if is_folder(model):
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise Absent(f"data.text_model names the folder {folder}, but there is no {' or '.join(names)} in it.")
    hub, failures = text_library("huggingface_hub"), []
    repository, _, revision = model.partition("@")
    revision = revision or PINNED.get(repository, "main")
    for name in names:  # each in turn, or what happens to be cached would decide which weights a run gets
        for offline in (True, False):
            try:
                return Path(hub.hf_hub_download(repository, name, revision=revision, local_files_only=offline))
            except Exception as error:  # the hub passes on its HTTP library's errors
                failures.append(error)
    absent = all(isinstance(error, FileNotFoundError | hub.errors.EntryNotFoundError) for error in failures)
    cause = type(failures[1]).__name__
    raise (Absent if absent else UserError)(
        f"data.text_model is `{model}`, which is no folder, and Hugging Face gave no {' or '.join(names)} "
        f"for it ({cause}). Check the name and the network, name a folder with the model, or {_OFF}"
    )
