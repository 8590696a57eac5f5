"""BERT's encoder (Devlin et al. 2019) and its kin in Flax, from a hub's config.json and model.safetensors."""

import functools
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from safetensors import safe_open

from newsjax.common.features.recipe import padded_width

# Ours, and the name that BERT's files give to each part of a layer.
_PARTS = {
    **{name: f"attention.self.{name}" for name in ("query", "key", "value")},
    "mixed": "attention.output.dense",
    "mixed_norm": "attention.output.LayerNorm",
    "wide": "intermediate.dense",
    "narrow": "output.dense",
    "narrow_norm": "output.LayerNorm",
}
# From the names in other files to those: Google's first release, MPNet and DistilBERT.
_RENAMED = {
    r"^(bert|roberta|mpnet|distilbert)\.": "",
    r"Norm\.gamma": "Norm.weight",
    r"Norm\.beta": "Norm.bias",
    r"^transformer\.": "encoder.",
    r"attention\.(attn\.q|q_lin)": _PARTS["query"],
    r"attention\.(attn\.k|k_lin)": _PARTS["key"],
    r"attention\.(attn\.v|v_lin)": _PARTS["value"],
    r"attention\.(attn\.o|out_lin)": _PARTS["mixed"],
    r"attention\.LayerNorm|sa_layer_norm": _PARTS["mixed_norm"],
    r"ffn\.lin1": _PARTS["wide"],
    r"ffn\.lin2": _PARTS["narrow"],
    r"output_layer_norm": _PARTS["narrow_norm"],
}
_FIRST_PLACE = {"bert": 0, "distilbert": 0, "roberta": 2, "xlm-roberta": 2, "camembert": 2, "mpnet": 2}
_ARCHITECTURE = {
    "model_type": tuple(_FIRST_PLACE),
    "hidden_act": ("gelu",),
    "activation": ("gelu",),
    "position_embedding_type": ("absolute",),
}
_TOKENS = 1024  # in a block
_LONGEST = 64  # tokens


class Shape(NamedTuple):
    heads: int
    epsilon: float
    distances_NLL: np.ndarray | None  # MPNet's term for each head and pair of places


class Layer(nn.Module):
    heads: int
    hidden: int
    epsilon: float

    @nn.compact
    def __call__(self, x_BLD: jax.Array, mask_BL: jax.Array, bias_NLL: jax.Array | None) -> jax.Array:
        x = x_BLD.reshape(-1, x_BLD.shape[-1])  # XLA's CPU products are faster over two axes
        parts = [nn.Dense(x.shape[-1], name=name)(x) for name in ("query", "key", "value")]
        query, key, value = (one.reshape(*mask_BL.shape, self.heads, -1) for one in parts)
        mixed = nn.dot_product_attention(query, key, value, bias_NLL, mask_BL[:, None, None]).reshape(x.shape)
        x = nn.LayerNorm(self.epsilon, name="mixed_norm")(x + nn.Dense(x.shape[-1], name="mixed")(mixed))
        wide = nn.gelu(nn.Dense(self.hidden, name="wide")(x), approximate=False)
        x = nn.LayerNorm(self.epsilon, name="narrow_norm")(x + nn.Dense(x.shape[-1], name="narrow")(wide))
        return x.reshape(x_BLD.shape)


def through(shape: Shape, layers: Any, x_BLD: jax.Array, mask_BL: jax.Array) -> jax.Array:
    """The states after some layers, whose parameters are stacked on a first axis."""
    layer, length = Layer(shape.heads, layers["wide"]["bias"].shape[-1], shape.epsilon), mask_BL.shape[1]
    bias_NLL = None if shape.distances_NLL is None else jnp.asarray(shape.distances_NLL[:, :length, :length])

    def one(x: Any, own: Any) -> tuple[Any, None]:
        return layer.apply({"params": own}, x, mask_BL, bias_NLL), None

    return jax.lax.scan(one, x_BLD, layers)[0]


class BertEncoder:
    """The table of words is most of a multilingual model, so only the rows that are used are read."""

    def __init__(self, config_file: Path, weights_file: Path) -> None:
        config = json.loads(config_file.read_text())
        for key, known in _ARCHITECTURE.items():
            if config.get(key, known[0]) not in known:
                raise ValueError(f"its {key} is {config[key]}, and only {', '.join(known)} can be run from safetensors")
        self._file = safe_open(weights_file, "numpy")
        names = self._file.keys()
        self._names = {_as_in_bert(name): name for name in names}
        self.depth = config.get("num_hidden_layers") or config["n_layers"]
        heads = config.get("num_attention_heads") or config["n_heads"]
        self.shape = Shape(heads, config.get("layer_norm_eps", 1e-12), self._distances())

        self._words = self._file.get_slice(self._names["embeddings.word_embeddings.weight"])
        self._places = self._read("embeddings.position_embeddings.weight")
        self._places = self._places[_FIRST_PLACE[config.get("model_type", "bert")] :]
        if "embeddings.token_type_embeddings.weight" in self._names:
            self._places += self._read("embeddings.token_type_embeddings.weight")[0]
        self._norm = self._part("embeddings.LayerNorm")
        self._lowest = functools.cache(lambda depth: jax.device_put(self.layers(depth)))

        @jax.jit
        def states(norm: Any, layers: Any, embedded_BLD: jax.Array, mask_BL: jax.Array) -> jax.Array:
            with jax.default_matmul_precision("highest"):  # so that every device gives a run the same vectors
                x_BLD: Any = nn.LayerNorm(self.shape.epsilon).apply({"params": norm}, embedded_BLD)
                return through(self.shape, layers, x_BLD, mask_BL) if layers else x_BLD

        self._states = states

    def layers(self, stop: int, start: int = 0) -> dict[str, Any]:
        """The parameters of these layers, for `through`; empty for none."""

        def stacked(theirs: str) -> Any:
            parts = [self._part(f"encoder.layer.{number}.{theirs}") for number in range(start, stop)]
            return jax.tree.map(lambda *arrays: np.stack(arrays), *parts)

        return {ours: stacked(theirs) for ours, theirs in _PARTS.items() if stop > start}

    def __call__(self, ids_BL: np.ndarray, depth: int | None = None) -> np.ndarray:
        """[texts, tokens, width]: the states after so many layers, by default after all. An id of -1 is padding."""
        count, length = ids_BL.shape
        words, place = np.unique(ids_BL.clip(0), return_inverse=True)
        rows = np.concatenate([self._words[word : word + 1] for word in words.tolist()])
        padded = padded_width(length)
        height = 1 << (_TOKENS // padded).bit_length() - 1  # which divides a whole batch
        embedded = np.zeros((-(-count // height) * height, padded, rows.shape[1]), np.float32)
        embedded[:count, :length] = rows[place] + self._places[:length]
        mask = np.zeros(embedded.shape[:2], bool)
        mask[:count, :length] = ids_BL >= 0
        layers = self._lowest(self.depth if depth is None else depth)
        blocks = (slice(first, first + height) for first in range(0, count, height))
        states = [self._states(self._norm, layers, embedded[block], mask[block]) for block in blocks]
        return np.concatenate(states)[:count, :length]

    def _distances(self) -> np.ndarray | None:
        """T5's buckets: sixteen each way, of which eight are exact and the rest widen out to 128 places."""
        if (name := "encoder.relative_attention_bias.weight") not in self._names:
            return None
        ahead = np.arange(_LONGEST) - np.arange(_LONGEST)[:, None]
        far = 8 + (8 * np.log2(np.maximum(abs(ahead), 8) / 8) / 4).astype(int)
        return self._read(name)[16 * (ahead > 0) + np.where(abs(ahead) < 8, abs(ahead), far)].transpose(2, 0, 1)

    def _part(self, name: str) -> dict[str, np.ndarray]:
        weight, bias = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        return {"scale" if weight.ndim == 1 else "kernel": weight.T, "bias": bias}

    def _read(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self._names[name]).astype(np.float32)


def _as_in_bert(name: str) -> str:
    for pattern, replacement in _RENAMED.items():
        name = re.sub(pattern, replacement, name)
    return name
