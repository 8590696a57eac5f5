"""The attentive fusion layer of the DFM paper (Eq. 5 and 6)."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from newsjax.common.modeling.layers import masked_softmax
from newsjax.common.modeling.networks import MLP


class AttentiveFusion(nn.Module):
    """Weighs a user's T channel vectors by what they hold and by auxiliary features. It never sees an article."""

    hidden: int
    tau: float
    activation: str
    dtype: Any

    @nn.compact
    def __call__(
        self, channels: Sequence[jax.Array], auxiliary: Sequence[jax.Array], *, mask_BT: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The fused vector [B, D] and the weights [B, T]. A masked channel has weight zero and sways no other."""
        channels = [vector * mask_BT[:, index, None] for index, vector in enumerate(channels)]
        hidden = MLP((self.hidden,), self.activation, self.dtype)(jnp.concatenate([*channels, *auxiliary], -1))
        scores_BT = nn.Dense(len(channels), dtype=self.dtype)(hidden)  # Eq. 5
        weights_BT = masked_softmax(self.tau * scores_BT.astype(jnp.float32), mask=mask_BT)  # Eq. 6
        terms = [vector * weights_BT[:, index, None].astype(self.dtype) for index, vector in enumerate(channels)]
        return sum(terms[1:], terms[0]), weights_BT
