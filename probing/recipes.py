"""The ways of fitting a probe that `probe=` chooses between.

Solvers are imported when they are used, so that checking a config needs neither torch nor Optuna.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

from ..errors import UsageError

if TYPE_CHECKING:
    from torch import Tensor

    from .probe import Probe


@dataclass(frozen=True)
class Recipe(ABC):
    name: str

    @abstractmethod
    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Probe:
        """`x` is (images, positions, width). The last class of `y` is ⊥."""


@dataclass(frozen=True)
class LinearRecipe(Recipe):
    l2: float | None

    def __post_init__(self) -> None:
        if self.l2 is not None and not (type(self.l2) in (int, float) and 0 < self.l2 < inf):
            raise UsageError(f"l2 must be a positive number or null, got {self.l2!r}")

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Probe:
        from .linear import fit_probe

        return fit_probe(x, y, l2=self.l2, per_position=per_position, seed=seed, device=device)


@dataclass(frozen=True)
class PaperRecipe(Recipe):
    epochs: int
    trials: int

    def __post_init__(self) -> None:
        for name, value in (("epochs", self.epochs), ("trials", self.trials)):
            if type(value) is not int or value < 1:
                raise UsageError(f"{name} must be a whole number of at least 1, got {value!r}")

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Probe:
        from .adamw import IMAGE_BATCH_SIZES, TEXT_BATCH_SIZES, fit_adamw
        from .probe import Examples

        examples = Examples.of(x, y, per_position=per_position, device=device)
        sizes = TEXT_BATCH_SIZES if per_position else IMAGE_BATCH_SIZES
        return fit_adamw(examples, sizes, epochs=self.epochs, trials=self.trials, seed=seed)
