"""Checks a command line, and reads its --config.KEY=VALUE changes. It imports no JAX, so mistakes answer at once."""

import ast
import re
from collections.abc import Mapping, Sequence
from logging import StreamHandler
from typing import Any

from absl import flags, logging
from ml_collections import ConfigDict

from newsjax.common import settings
from newsjax.common.errors import LOG, UserError

_PREFIX = "--config."


def parse(argv: list[str]) -> dict[str, str]:
    """Parses the flags, and returns the changed settings as typed."""
    changes, rest, words = {}, [], list(argv)
    while words:
        word = words.pop(0)
        if word.startswith(_PREFIX):
            key, equals, value = word.removeprefix(_PREFIX).partition("=")
            changes[key] = value if equals else words.pop(0) if words and not words[0].startswith("--") else "true"
        else:
            rest.append(word)
    logging.set_verbosity(logging.WARNING)  # Orbax's own news would drown ours
    LOG.addHandler(StreamHandler())
    LOG.setLevel("INFO")
    LOG.propagate = False
    try:
        unparsed = flags.FLAGS(rest)[1:]
    except flags.Error as error:
        raise UserError(f"{error} See --help.") from None
    if unparsed:
        raise UserError(f"`{unparsed[0]}` is not a flag. Write flags as --name=value; see --help.")
    return changes


def check_flags(
    values: flags.FlagValues, modes: Mapping[str, tuple[Sequence[str], Sequence[str]]], changes: Mapping[str, str]
) -> None:
    """A flag that the mode would ignore is a mistake, and so is a missing one."""
    needed, optional = modes[values.mode]
    for name in needed:
        if not values[name].value:
            raise UserError(f"--mode={values.mode} needs --{name}: {values[name].help}")
    if changes and "config" not in needed:
        raise UserError(
            f"--mode={values.mode} takes its settings from the workdir, not {_PREFIX}KEY. Another log is --data."
        )
    # --config may stay in a training command that is edited into another mode.
    for name in sorted({name for groups in modes.values() for group in groups for name in group} - {"config"}):
        if values[name].present and name not in (*needed, *optional):
            hint = {"data": " Use --config.data.path.", "journal": " Use --config.data.journal."}.get(name, "")
            raise UserError(f"--mode={values.mode} does not take --{name}.{hint}")


def wants_cluster(values: flags.FlagValues) -> bool:
    """Whether the flags name a job of many processes."""
    given = [values[name].value is not None for name in ("coordinator", "num_processes", "process_id")]
    if any(given) and (values.distributed or not all(given)):
        raise UserError("Give either --distributed, or all of --coordinator, --num_processes and --process_id.")
    if any(given):
        address = re.fullmatch(r"(?:[\w.-]+|\[[\w:%]+\]):([0-9]{1,5})", values.coordinator)
        if not address or not 0 < int(address[1]) < 2**16:
            raise UserError(f"--coordinator is `{values.coordinator}`, but must be HOST:PORT, such as node1:8476.")
        if not 0 <= values.process_id < values.num_processes:
            raise UserError(f"--process_id is {values.process_id}, but must be from 0 to --num_processes less one.")
    return any(given) or values.distributed


def pairs(flag: str, texts: Sequence[str]) -> dict[str, str]:
    if not all("=" in text for text in texts):
        raise UserError(f"Write {flag} as {flag}=KEY=VALUE.")
    return dict(text.split("=", 1) for text in texts)


def with_text_settings(config: ConfigDict, changes: Mapping[str, str]) -> ConfigDict:
    """Each text is read as the type that its setting has."""
    known = settings.flatten(config)
    return settings.with_settings(config, {key: _typed(text, known.get(key, "")) for key, text in changes.items()})


def _typed(text: str, like: Any) -> Any:
    if isinstance(like, str):
        return text
    if isinstance(like, bool):
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    try:
        value = ast.literal_eval(text)
    except ValueError, SyntaxError:
        names = text.strip("()[]").split(",")
        return tuple(name.strip() for name in names if name.strip()) if isinstance(like, tuple) else text
    return (value,) if isinstance(like, tuple) and not isinstance(value, tuple | list) else value
