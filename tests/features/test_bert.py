"""An encoder from safetensors, against the paper's equations, on random weights."""

import json
import math

import numpy as np
import pytest
from safetensors.numpy import save_file

from newsjax.common.errors import UserError
from newsjax.common.features.text_model import TextModel
from tests.features.toy_text import WORDS, write_tokenizer

WIDTH, HEADS, HIDDEN, LAYERS = 6, 2, 10, 2
CONFIG = {
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "intermediate_size": HIDDEN,
    "layer_norm_eps": 1e-12,
}


def random_weights():
    shapes = {f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")}
    shapes |= {"attention.output.dense": (WIDTH, WIDTH), "attention.output.LayerNorm": (WIDTH,)}
    shapes |= {"intermediate.dense": (HIDDEN, WIDTH), "output.dense": (WIDTH, HIDDEN), "output.LayerNorm": (WIDTH,)}
    shapes = {f"encoder.layer.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in shapes.items()}
    shapes["embeddings.LayerNorm"] = (WIDTH,)
    biases = {f"{name}.bias": shape[:1] for name, shape in shapes.items()}
    for name, rows in {"word": len(WORDS), "position": 64, "token_type": 2}.items():
        shapes[f"embeddings.{name}_embeddings"] = rows, WIDTH
    shapes, rng = {f"{name}.weight": shape for name, shape in shapes.items()} | biases, np.random.default_rng(0)
    return {name: rng.normal(0.2, 0.6, shape).astype(np.float32) for name, shape in shapes.items()}


WEIGHTS = random_weights()


def plain(text):
    def dense(x, name):
        return x @ WEIGHTS[f"{name}.weight"].T + WEIGHTS[f"{name}.bias"]

    def norm(x, name):
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * WEIGHTS[f"{name}.LayerNorm.weight"] + WEIGHTS[f"{name}.LayerNorm.bias"]

    ids = [WORDS.index(word) for word in text.split()]
    picked = {"word": ids, "position": slice(len(ids)), "token_type": 0}
    x = norm(sum(WEIGHTS[f"embeddings.{name}_embeddings.weight"][rows] for name, rows in picked.items()), "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        parts = [np.split(dense(x, f"{layer}.attention.self.{name}"), HEADS, 1) for name in ("query", "key", "value")]
        heads = []
        for query, key, value in zip(*parts, strict=True):
            powers = np.exp(query @ key.T / math.sqrt(WIDTH / HEADS))
            heads.append(powers / powers.sum(1, keepdims=True) @ value)
        x = norm(x + dense(np.hstack(heads), f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        wide = dense(x, f"{layer}.intermediate.dense")
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(x + dense(wide, f"{layer}.output.dense"), f"{layer}.output")
    return x.mean(0) / np.linalg.norm(x.mean(0))


def as_google_has_it(name):
    return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")


def encoder(folder, named=str, **changes):
    write_tokenizer(folder)
    save_file({named(name): one for name, one in WEIGHTS.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    return TextModel(str(folder))


@pytest.mark.parametrize("named", [str, as_google_has_it])
def test_texts_of_any_length_get_the_mean_of_their_last_states(tmp_path, named):
    rng = np.random.default_rng(1)
    texts = [" ".join(rng.choice(WORDS[1:], length)) for length in (1, 3, 16, 17, 40, *[9] * 40)]
    np.testing.assert_allclose(encoder(tmp_path, named).vectors(texts), list(map(plain, texts)), atol=1e-3)


def test_another_architecture_is_named(tmp_path):
    with pytest.raises(UserError, match="its model_type is mpnet"):
        encoder(tmp_path, model_type="mpnet").vectors(["rain"])
