"""A pretrained sentence encoder, run through onnxruntime, with its vectors kept on disk by text."""

import hashlib
import importlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from newsjax.common.errors import LOG, UserError
from newsjax.common.log.cache import cache_dir

_OFF = "turn pretrained text off with --config.data.text_model="
_MOST_TOKENS = 64
_BATCH = 64
_SAVED_EVERY = 4096  # texts, so that an interrupted run keeps its work


class TextModel:
    """`name` is a folder, or a model on Hugging Face, that holds tokenizer.json and onnx/model.onnx or model.onnx."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._files = [_locate(name, "tokenizer.json"), _locate(name, "onnx/model.onnx", "model.onnx")]
        stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in self._files]
        self._store = cache_dir() / "texts" / f"{hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]}.sqlite"

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width] float16: the mean of each text's token vectors, at unit length."""
        self._store.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._store, timeout=600)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
            query = "SELECT text, vector FROM vectors WHERE text = ?"
            found = dict(row for text in set(texts) for row in store.execute(query, (text,)))
            missing = sorted(set(texts) - found.keys(), key=len)
            if len(missing) > _SAVED_EVERY:
                LOG.info("Encoding %d texts with %s. Later runs reuse them.", len(missing), self._name)
            for start in range(0, len(missing), _SAVED_EVERY):
                fresh = self._encode(missing[start : start + _SAVED_EVERY])
                with store:
                    store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh.items())
                found |= fresh
        return np.frombuffer(b"".join(found[text] for text in texts), np.float16).reshape(len(texts), -1)

    def _encode(self, texts: Sequence[str]) -> dict[str, bytes]:
        """A batch holds texts of one length, so there is no padding through which they could sway each other."""
        tokenizer, session = self._loaded
        cut = _module("tokenizers").Truncation(_MOST_TOKENS)
        tokens = [one.ids for one in tokenizer.encode_batch(list(texts), padding=None, truncation=cut)]
        lengths, encoded = np.array([len(one) for one in tokens]), dict[str, bytes]()
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            for rows in np.split(same, range(_BATCH, len(same), _BATCH)):
                ids = np.array([tokens[row] for row in rows], np.int64)
                given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
                states = session.run(None, {one.name: given.get(one.name) for one in session.get_inputs()})[0]
                vectors = as_stored(states.mean(1) if states.ndim == 3 else states)
                encoded |= {texts[row]: vector.tobytes() for row, vector in zip(rows, vectors, strict=True)}
        return encoded

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        tokenizers, runtime = _module("tokenizers"), _module("onnxruntime")
        options = runtime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # training needs the cores
        try:
            tokenizer = tokenizers.Tokenizer.from_file(self._files[0]).compile()
            session = runtime.InferenceSession(self._files[1], options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no other base
            raise UserError(f"data.text_model `{self._name}` cannot be loaded: {error}. Fetch it again.") from error
        if strangers := {one.name for one in session.get_inputs()} - {"input_ids", "attention_mask", "token_type_ids"}:
            raise UserError(f"data.text_model `{self._name}` asks for {min(strangers)}. Name a sentence encoder.")
        return tokenizer, session


def as_stored(vectors: np.ndarray) -> np.ndarray:
    """At unit length, in float16. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float16)


def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UserError(
            f"data.text_model needs {name}. In the newsjax checkout, run `pip install '.[text]'`, or {_OFF}"
        ) from None


def _locate(model: str, *names: str) -> Path:
    """The first of `names` that the model has. A copy that was fetched before is used without asking the hub."""
    folder = Path(model).expanduser()
    if folder.is_dir() or folder.is_absolute() or model.startswith("."):
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise UserError(f"data.text_model names the folder {folder}, but there is no {folder / names[0]}.")
    hub, failures = _module("huggingface_hub"), []
    for offline in (True, False):
        for name in names:
            try:
                return Path(hub.hf_hub_download(model, name, local_files_only=offline))
            except Exception as error:  # the hub passes on its HTTP library's errors
                failures.append(type(error).__name__)
    raise UserError(
        f"data.text_model is `{model}`, which is no folder, and Hugging Face gave no {names[0]} for it "
        f"({failures[len(names)]}). Check the name and the network, name a folder that holds the model, or {_OFF}"
    )
