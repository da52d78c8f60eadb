"""Hidden states that hold a case's features. The model is the same for every seed, and only its noise differs."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor

from .cases import Case
from .facts import Facts

LAYERS, TOKENS, WIDTH, NOISE = 2, 3, 48, 0.2
BURIED_LAYERS, BURIED_WIDTH, FACTORS, BURIED_FACTOR = 31, 576, 192, 9


@cache
def _weights(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def layers(case: Case, facts: Facts, rng: np.random.Generator) -> Iterator[Tensor]:
    """Each as (images, positions, width). The last holds the features, whichever others do."""
    features = torch.from_numpy(np.concatenate(case.plant(facts, rng), -1, dtype=np.float32))
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    if case.buried:
        yield from _buried(features, generator)
        return
    clean = features @ _weights(features.shape[-1], WIDTH) / WIDTH**0.5
    if case.component == "lm_text":  # one token holds them
        clean = torch.nn.functional.pad(clean[:, None], (0, 0, TOKENS - 1, 0))
    clean += NOISE * _weights(*clean.shape[1:])  # tells the positions apart
    for _ in range(LAYERS):
        yield torch.randn(clean.shape, generator=generator).mul_(NOISE).add_(clean)


def _buried(feature: Tensor, generator: torch.Generator) -> Iterator[Tensor]:
    """The factors' variances fall as 1/n, as those of real states do. The earlier layers are noise, and narrow."""
    for _ in range(BURIED_LAYERS - 1):
        yield torch.randn(len(feature), 1, WIDTH, generator=generator)
    factors = torch.randn(len(feature), 1, FACTORS, generator=generator)
    factors[..., BURIED_FACTOR] += feature
    mixed = factors @ (_weights(FACTORS, BURIED_WIDTH) / torch.arange(1, FACTORS + 1).sqrt()[:, None])
    yield mixed + 0.5 * torch.randn(mixed.shape, generator=generator)
