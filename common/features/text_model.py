"""A pretrained sentence encoder, run through onnxruntime or JAX, with its vectors kept on disk by text."""

import hashlib
import importlib
import mmap
import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from newsjax.common.errors import LOG, UserError
from newsjax.common.file_hashes import file_hash
from newsjax.common.log.cache import cache_dir

_OFF = "turn pretrained text off with --config.data.text_model="
_MOST_TOKENS = 64
_BATCH = 64
_SAVED_EVERY = 4096  # texts, so that an interrupted run keeps its work
# The commit that a bare name stands for. Any other model's is the one first fetched, which each run records.
_PINNED = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
_WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")
# How ONNX's protobuf spells the key of a tensor's external file, and then the length of that file's name.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


class TextModel:
    """`name` is a folder, or NAME[@REVISION] on Hugging Face, with tokenizer.json and one of `_WEIGHTS`.

    Making one fetches all its files.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        tokenizer = _locate(name, "tokenizer.json")
        # The hub's cache keeps each commit in a folder of that name.
        self.pinned = name if is_folder(name) else f"{unpinned(name)}@{tokenizer.parent.name}"
        weights = _locate(self.pinned, *_WEIGHTS)
        beside = weights.parent.relative_to(tokenizer.parent)
        more = _external_files(weights) if weights.suffix == ".onnx" else ["config.json"]
        self._files = [tokenizer, weights, *(_locate(self.pinned, (beside / file).as_posix()) for file in more)]
        stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in self._files]
        self._store = cache_dir() / "texts" / f"{hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]}.sqlite"

    def digest(self) -> str:
        """Of the content of the tokenizer and the weights."""
        return hashlib.sha256("".join(map(file_hash, self._files)).encode()).hexdigest()[:16]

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
        tokenizer, encoder = self._loaded
        cut = _module("tokenizers").Truncation(_MOST_TOKENS)
        tokens = [one.ids for one in tokenizer.encode_batch(list(texts), padding=None, truncation=cut)]
        lengths, encoded = np.array([len(one) for one in tokens]), dict[str, bytes]()
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            for rows in np.split(same, range(_BATCH, len(same), _BATCH)):
                vectors = as_stored(encoder(np.array([tokens[row] for row in rows], np.int64)))
                encoded |= {texts[row]: vector.tobytes() for row, vector in zip(rows.tolist(), vectors, strict=True)}
        return encoded

    @cached_property
    def _loaded(self) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
        tokenizer, weights, *more = self._files
        tokenizers, is_onnx = _module("tokenizers"), weights.suffix == ".onnx"
        _module("onnxruntime" if is_onnx else "safetensors")
        try:
            compiled = tokenizers.Tokenizer.from_file(tokenizer).compile()
            return compiled, _onnx(weights) if is_onnx else _bert(more[0], weights)
        except Exception as error:  # these libraries' errors have no other base
            raise UserError(
                f"data.text_model `{self._name}` cannot be loaded: {error}. Fetch it again, or name another."
            ) from error


def as_stored(vectors: np.ndarray) -> np.ndarray:
    """At unit length, in float16. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float16)


def is_folder(model: str) -> bool:
    folder = Path(model).expanduser()
    return folder.is_dir() or folder.is_absolute() or model.startswith(".")


def unpinned(model: str) -> str:
    return model if is_folder(model) else model.partition("@")[0]


def _onnx(graph: Path) -> Callable[[np.ndarray], np.ndarray]:
    runtime = _module("onnxruntime")
    options = runtime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # training needs the cores
    session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    names = [one.name for one in session.get_inputs()]
    if strangers := set(names) - {"input_ids", "attention_mask", "token_type_ids"}:
        raise ValueError(f"it asks for {min(strangers)}, which no sentence encoder does")

    def encode(ids: np.ndarray) -> np.ndarray:
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = session.run(None, {name: given[name] for name in names})[0]
        return states.mean(1) if states.ndim == 3 else states

    return encode


def _bert(config: Path, weights: Path) -> Callable[[np.ndarray], np.ndarray]:
    from newsjax.common.features.bert import BertEncoder  # it needs the `text` extra

    return BertEncoder(config, weights)


def _external_files(graph: Path) -> list[str]:
    """A large model keeps its weights in files of their own, which it names relative to itself."""
    if not graph.stat().st_size:
        return []
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        spans = [(found.end(), found.end() + found[1][0]) for found in _LOCATION.finditer(content)]
        names = sorted({content[start:stop].decode(errors="replace") for start, stop in spans})
    if outside := [name for name in names if Path(name).is_absolute() or ".." in Path(name).parts]:
        raise UserError(f"{graph} keeps weights in {outside[0]}, outside its folder. Name another data.text_model.")
    return names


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
    if is_folder(model):
        for name in names:
            if (folder / name).is_file():
                return folder / name
        raise UserError(f"data.text_model names the folder {folder}, but there is no {' or '.join(names)} in it.")
    hub, failures = _module("huggingface_hub"), []
    repository, _, revision = model.partition("@")
    revision = revision or _PINNED.get(repository, "main")
    for offline in (True, False):
        for name in names:
            try:
                return Path(hub.hf_hub_download(repository, name, revision=revision, local_files_only=offline))
            except Exception as error:  # the hub passes on its HTTP library's errors
                failures.append(type(error).__name__)
    raise UserError(
        f"data.text_model is `{model}`, which is no folder, and Hugging Face gave no {' or '.join(names)} "
        f"for it ({failures[len(names)]}). Check the name and the network, name a folder with the model, or {_OFF}"
    )
