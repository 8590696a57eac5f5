"""BERT's encoder (Devlin et al. 2019) in Flax, with its weights from a hub's config.json and model.safetensors."""

import json
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from safetensors import safe_open

# Ours, and the name that the hub's files give to each part of a layer.
_PARTS = {
    **{name: f"attention.self.{name}" for name in ("query", "key", "value")},
    "mixed": "attention.output.dense",
    "mixed_norm": "attention.output.LayerNorm",
    "wide": "intermediate.dense",
    "narrow": "output.dense",
    "narrow_norm": "output.LayerNorm",
}
_ARCHITECTURE = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
_TOKENS = 512  # in a block
_SHORTEST = 16  # Texts are padded to this times a power of two, so few shapes are compiled.


class Layer(nn.Module):
    heads: int
    hidden: int
    epsilon: float

    @nn.compact
    def __call__(self, x_BLD: jax.Array, mask_BL: jax.Array) -> tuple[jax.Array, None]:
        width = x_BLD.shape[-1]
        parts = [nn.Dense(width, name=name)(x_BLD) for name in ("query", "key", "value")]
        query, key, value = (one.reshape(*mask_BL.shape, self.heads, -1) for one in parts)
        mixed = nn.dot_product_attention(query, key, value, mask=mask_BL[:, None, None]).reshape(x_BLD.shape)
        x_BLD = nn.LayerNorm(self.epsilon, name="mixed_norm")(x_BLD + nn.Dense(width, name="mixed")(mixed))
        wide = nn.gelu(nn.Dense(self.hidden, name="wide")(x_BLD), approximate=False)
        return nn.LayerNorm(self.epsilon, name="narrow_norm")(x_BLD + nn.Dense(width, name="narrow")(wide)), None


class Bert(nn.Module):
    """From the sum of each token's embeddings to its last state."""

    layers: int
    heads: int
    hidden: int
    epsilon: float

    @nn.compact
    def __call__(self, embedded_BLD: jax.Array, mask_BL: jax.Array) -> jax.Array:
        axes: Any = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}, "in_axes": nn.broadcast}
        layers = nn.scan(Layer, length=self.layers, **axes)(self.heads, self.hidden, self.epsilon, name="layers")
        return layers(nn.LayerNorm(self.epsilon, name="norm")(embedded_BLD), mask_BL)[0]


class BertEncoder:
    """The table of words is most of a multilingual model, so only the rows that are used are read."""

    def __init__(self, config_file: Path, weights_file: Path) -> None:
        config = json.loads(config_file.read_text())
        for key, wanted in _ARCHITECTURE.items():
            if config.get(key, wanted) != wanted:
                raise ValueError(f"its {key} is {config[key]}, and only {wanted} is run from safetensors")
        sizes = "num_hidden_layers", "num_attention_heads", "intermediate_size", "layer_norm_eps"
        bert = Bert(*(config[name] for name in sizes))
        self._file = safe_open(weights_file, "numpy")
        names = self._file.keys()
        self._names = {_plain(name): name for name in names}

        def stacked(theirs: str) -> Any:
            layers = [self._part(f"encoder.layer.{number}.{theirs}") for number in range(bert.layers)]
            return jax.tree.map(lambda *arrays: np.stack(arrays), *layers)

        layers = {ours: stacked(theirs) for ours, theirs in _PARTS.items()}
        self._params = jax.device_put({"norm": self._part("embeddings.LayerNorm"), "layers": layers})
        self._words = self._file.get_slice(self._names["embeddings.word_embeddings.weight"])
        self._places = self._read("embeddings.position_embeddings.weight")
        self._places += self._read("embeddings.token_type_embeddings.weight")[0]

        @jax.jit
        def mean_state(params: Any, embedded_BLD: jax.Array, mask_BL: jax.Array) -> jax.Array:
            with jax.default_matmul_precision("highest"):  # so that every device gives a run the same vectors
                states: Any = bert.apply({"params": params}, embedded_BLD, mask_BL)
            return states.mean(1, where=mask_BL[..., None])

        self._mean_state = mean_state

    def __call__(self, ids_BL: np.ndarray) -> np.ndarray:
        """[texts, width]: the mean of each text's last states."""
        count, length = ids_BL.shape
        words, place = np.unique(ids_BL, return_inverse=True)
        rows = np.concatenate([self._words[word : word + 1] for word in words.tolist()])
        padded = max(_SHORTEST, 1 << (length - 1).bit_length())
        height = _TOKENS // padded
        embedded = np.zeros((-(-count // height) * height, padded, rows.shape[1]), np.float32)
        embedded[:count, :length] = rows[place] + self._places[:length]
        mask = np.broadcast_to(np.arange(padded) < length, (height, padded))
        blocks = embedded.reshape(-1, height, *embedded.shape[1:])
        return np.concatenate([self._mean_state(self._params, block, mask) for block in blocks])[:count]

    def _part(self, name: str) -> dict[str, np.ndarray]:
        weight, bias = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        return {"scale" if weight.ndim == 1 else "kernel": weight.T, "bias": bias}

    def _read(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self._names[name]).astype(np.float32)


def _plain(name: str) -> str:
    """Google's own files have a prefix, and the first release's words for a norm's parameters."""
    return name.removeprefix("bert.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
