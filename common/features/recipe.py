"""How a sentence encoder wants to be used: what goes before each text, and how its tokens' states are pooled."""

import json
from pathlib import Path
from typing import Any

from newsjax.common.errors import UserError
from newsjax.common.features.hub import PINNED, Absent, locate, unpinned

_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls", "pooling_mode_max_tokens": "max"}
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
_WIDTH_STEP = 8


def pooling_of(model: str) -> str:
    """That of its sentence-transformers files; without them, the mean."""
    modules = {one["type"].rpartition(".")[2]: one["path"] for one in _optional(model, "modules.json") or ()}
    for kind in modules.keys() - set(_KNOWN_MODULES):
        raise UserError(
            f"data.text_model `{model}` ends in a {kind} module, which newsjax does not run. Give its vectors in "
            "data.text_vectors, or set data.text_pooling to go without that module."
        )
    if "Pooling" not in modules:
        return "mean"
    config = json.loads(locate(model, f"{modules['Pooling']}/config.json").read_text())
    flagged = [_POOLINGS.get(key, key) for key, on in config.items() if key.startswith("pooling_mode_") and on]
    pooling = config.get("pooling_mode") or " and ".join(flagged)
    if pooling not in _POOLINGS.values():
        raise UserError(f"data.text_model `{model}` pools by {pooling}. Set data.text_pooling to mean, cls or max.")
    return pooling


def prefix_of(model: str) -> str:
    """Its default prompt, or else its prompt for documents."""
    config = _optional(model, "config_sentence_transformers.json") or {}
    prompts = config.get("prompts") or {}
    for name in (config.get("default_prompt_name"), "document", "passage"):
        if prompts.get(name):
            return prompts[name]
    return "query: " if "e5" in Path(unpinned(model)).name.split("-") else ""  # only its model card says so


def pooled(states_BLD: Any, mask_BL: Any, pooling: str) -> Any:
    """[B, D], of NumPy's arrays or JAX's."""
    if pooling == "cls":
        return states_BLD[:, 0]
    if pooling == "max":
        return states_BLD.max(1, where=mask_BL[..., None], initial=-1e9)
    return (states_BLD * mask_BL[..., None]).sum(1) / mask_BL.sum(1, keepdims=True).clip(1)


def padded_width(tokens: Any) -> Any:
    """Of a count or an array of them. Few widths mean few shapes to compile."""
    return -(-tokens // _WIDTH_STEP) * _WIDTH_STEP


def _optional(model: str, name: str) -> Any:
    """A mirror answers alike for a file that is absent and one that it cannot reach, so a run records what it found."""
    if unpinned(model) in PINNED:  # it has none, and asking would need the network
        return None
    try:
        file = locate(model, name)
    except Absent:
        return None
    return json.loads(file.read_text())
