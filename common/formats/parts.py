"""The train and validation folders of a published data set."""

from pathlib import Path

from newsjax.common.errors import UserError
from newsjax.common.tabular.files import named, visible


def folders_with(path: Path, name: str) -> list[Path]:
    """`path` if it holds the file `name`, or else those of its folders that do. Unzipping may double a folder."""
    if named(path, name):
        return [path]
    folders = (folder for entry in visible(path) if entry.is_dir() for folder in (entry, entry / entry.stem))
    return [folder for folder in folders if named(folder, name)]


def stage(folder: Path) -> int | None:
    """0, 1 or 2 for a training, validation or test folder."""
    stages = {"train": 0, "dev": 1, "val": 1, "test": 2}
    name = folder.name.lower()
    return next((stages[word] for word in sorted(stages, key=name.rfind, reverse=True) if word in name), None)


def labelled_parts(path: Path, name: str) -> list[tuple[Path, bool]]:
    """(the file `name`, held out) for the training part and then, if there is one, the validation part."""
    folders = folders_with(path, name)
    parts = [[folder for folder in folders if folder == path or stage(folder) == 0]]
    parts.append([folder for folder in folders if folder != path and stage(folder) == 1])
    if not parts[0]:
        raise UserError(f"{path} has no {name}, in itself or in a train folder. Point data.path at the data set.")
    for part in parts:
        if len(part) > 1:
            raise UserError(f"{path} holds both {part[0].name} and {part[1].name}. Give each data set its own folder.")
    return [(needed(folder, name), bool(held_out)) for held_out, part in enumerate(parts) for folder in part]


def needed(folder: Path, name: str) -> Path:
    if file := named(folder, name):
        return file
    raise UserError(f"{folder / name} is missing. Unpack the whole data set.")
