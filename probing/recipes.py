"""The ways of fitting a probe that `probe=` chooses between.

Solvers are imported when they are used, so that checking a config needs neither torch nor Optuna.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar

from ..errors import UsageError, require_integers

if TYPE_CHECKING:
    from torch import Tensor

    from .probe import Probe


@dataclass(frozen=True)
class Recipe(ABC):
    """A way of fitting a probe, which `probe=` builds. `name` names its results."""

    name: str
    scores_positions: ClassVar[bool] = True
    """Whether the probe answers at each position, and not once for a whole image or place."""
    needs_control: ClassVar[bool] = False
    """Whether it is always fitted on shuffled labels too, and has to beat that control."""

    @abstractmethod
    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Any:
        """`x` is (images, positions, width). The last class of `y` is ⊥, if any image is."""

    def restore(self, tensors: dict[str, Tensor]) -> Any:
        """The probe that has these fields."""
        from .probe import Probe

        return Probe(**tensors)


@dataclass(frozen=True)
class LinearRecipe(Recipe):
    """A job scores the located probe of `probing.located`. `fit` gives the paper's shared probe, for `paper_*`."""

    l2: float | None

    def __post_init__(self) -> None:
        if self.l2 is not None and not (type(self.l2) in (int, float) and 0 < self.l2 < inf):
            raise UsageError(f"l2 must be a positive number or null, got {self.l2!r}")

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Probe:
        from .linear import fit_probe

        return fit_probe(x, y, l2=self.l2, per_position=per_position, seed=seed, device=device)


@dataclass(frozen=True)
class PaperRecipe(Recipe):
    """As `LinearRecipe`, but the shared probe is fitted just as the paper fits it."""

    epochs: int
    trials: int

    def __post_init__(self) -> None:
        require_integers(epochs=self.epochs, trials=self.trials)

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Probe:
        from .probe import Examples
        from .solvers.adamw import IMAGE_BATCH_SIZES, TEXT_BATCH_SIZES, fit_adamw

        examples = Examples.of(x, y, per_position=per_position, device=device)
        sizes = TEXT_BATCH_SIZES if per_position else IMAGE_BATCH_SIZES
        return fit_adamw(examples, sizes, epochs=self.epochs, trials=self.trials, seed=seed)


@dataclass(frozen=True)
class MlpRecipe(Recipe):
    hidden: int
    needs_control = True

    def __post_init__(self) -> None:
        require_integers(hidden=self.hidden)

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Any:
        from .mlp import fit_mlp

        return fit_mlp(x, y, hidden=self.hidden, per_position=per_position, seed=seed, device=device)

    def restore(self, tensors: dict[str, Tensor]) -> Any:
        from .mlp import MlpProbe

        return MlpProbe(**tensors)


@dataclass(frozen=True)
class AttentionRecipe(Recipe):
    heads: int
    scores_positions, needs_control = False, True

    def __post_init__(self) -> None:
        require_integers(heads=self.heads)

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Any:
        from .attention_pooling import fit_attention

        return fit_attention(x, y, heads=self.heads, seed=seed, device=device)

    def restore(self, tensors: dict[str, Tensor]) -> Any:
        from .attention_pooling import AttentionProbe

        return AttentionProbe(**tensors)


@dataclass(frozen=True)
class PooledRecipe(Recipe):
    scores_positions, needs_control = False, True

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str, **known: Any) -> Any:
        from .pooled import fit_pooled

        return fit_pooled(x, y, known["places"], seed=seed, device=device)

    def restore(self, tensors: dict[str, Tensor]) -> Any:
        from .pooled import PooledProbe

        return PooledProbe(**tensors)


@dataclass(frozen=True)
class StructuralRecipe(Recipe):
    scores_positions, needs_control = False, True

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str, **known: Any) -> Any:
        from .structural import fit_structural

        return fit_structural(x, known["nodes"], known["links"], seed=seed, device=device)

    def restore(self, tensors: dict[str, Tensor]) -> Any:
        from .structural import StructuralProbe

        return StructuralProbe(**tensors)
