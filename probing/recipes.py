"""A recipe is a kind of probe: how it is fitted, how it predicts, and what it applies to. `probe=` chooses one.

The linear recipes are here. Each of the others is in the file of its probe. Solvers are imported when they are used,
so that checking a config needs no torch.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..data_gen import Question
from ..errors import UsageError, require_integers

if TYPE_CHECKING:
    from torch import Tensor

    from .annotations import Annotations
    from .probe import Probe


@dataclass(frozen=True)
class Recipe:
    """A kind of probe, which `probe=` builds. `name` names its results. Most subclasses write `fit` alone."""

    name: str
    scores_positions: ClassVar[bool] = True
    """Whether the probe answers at each position, and not once for a whole image or place."""
    needs_control: ClassVar[bool] = False
    """Whether it is always fitted on shuffled labels too, and has to beat that control."""
    is_told_places: ClassVar[bool] = False
    """Whether it is told where the target is even in testing, so that it cannot show that it found it."""
    learns_absent: ClassVar[bool] = True
    """Whether it is trained on the ⊥ diagrams too."""

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str) -> Any:
        """A dataclass of tensors with `logits(x)`. `x` is (images, positions, width). Any ⊥ is `y`'s last class."""
        raise UsageError(f"probe {self.name} must have a `fit` or a `train` method")

    def train(self, states: Tensor, known: Annotations, *, seed: int, device: str) -> Any:
        """One layer's probe. Write this in place of `fit` if it needs more than the labels."""
        import torch

        options: dict[str, Any] = {"per_position": known.grid is None, "seed": seed, "device": device}
        if known.groups is not None and "groups" in inspect.signature(self.fit).parameters:
            options["groups"] = known.groups  # a recipe that holds nothing out has no use for them
        return self.fit(states, torch.from_numpy(known.classes), **options)

    def predict(self, probe: Any, states: Tensor, known: Annotations) -> Tensor:
        """The logits, as (images, positions or places, classes)."""
        logits: Tensor = probe.logits(states)
        return logits

    def restore(self, tensors: dict[str, Tensor]) -> Any:
        """The probe that has these fields."""
        from .probe import Probe

        return Probe(**tensors)

    def places(self, known: Annotations) -> list[str] | None:
        """The names of the probe's outputs, unless it has one for each position."""
        return None if self.scores_positions else ["whole image"]

    def why_not(self, question: Question) -> str | None:
        """Why it does not apply to this question, if it does not."""
        return None

    def checks(self, probes: Sequence[Any]) -> dict[str, np.ndarray]:
        """What training found out about every layer's probe, for the verdict."""
        return {}

    @property
    def headline(self) -> Recipe:
        """The recipe that gives `max_acc`. If that is another, this one gives the `paper_*` scores."""
        return self


@dataclass(frozen=True)
class LocatedRecipe(Recipe):
    """The probe of `probing.located`. The other nodes show it what is no target, so it needs no ⊥ diagrams."""

    l2: float | None
    learns_absent = False

    def train(self, states: Tensor, known: Annotations, *, seed: int, device: str) -> Any:
        from .located import fit_located, targets_of

        targets, is_text = known.once(targets_of), known.grid is None
        return fit_located(states, targets, l2=self.l2, per_position=is_text, seed=seed, device=device)

    def restore(self, tensors: dict[str, Tensor]) -> Any:
        from .located import CheckedProbe

        return CheckedProbe(**tensors)

    def checks(self, probes: Sequence[Any]) -> dict[str, np.ndarray]:
        return {name: np.stack([getattr(probe, name) for probe in probes]) for name in ("fits", "decoy_z")}


@dataclass(frozen=True)
class LinearRecipe(Recipe):
    """The located probe, with a converged logistic regression as the paper's shared probe."""

    l2: float | None

    def __post_init__(self) -> None:
        if self.l2 is not None and not (type(self.l2) in (int, float) and 0 < self.l2 < inf):
            raise UsageError(f"l2 must be a positive number or null, got {self.l2!r}")

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str, groups: Any = None) -> Probe:
        from .linear import fit_probe

        return fit_probe(x, y, l2=self.l2, per_position=per_position, seed=seed, device=device, groups=groups)

    @property
    def headline(self) -> Recipe:
        return LocatedRecipe("located", self.l2)


@dataclass(frozen=True)
class PaperRecipe(Recipe):
    """As `LinearRecipe`, but the shared probe is fitted just as the paper fits it."""

    epochs: int
    trials: int

    def __post_init__(self) -> None:
        require_integers(epochs=self.epochs, trials=self.trials)

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str, groups: Any = None) -> Probe:
        from .probe import Examples
        from .solvers.adamw import IMAGE_BATCH_SIZES, TEXT_BATCH_SIZES, fit_adamw

        examples = Examples.of(x, y, per_position=per_position, device=device, groups=groups)
        sizes = TEXT_BATCH_SIZES if per_position else IMAGE_BATCH_SIZES
        return fit_adamw(examples, sizes, epochs=self.epochs, trials=self.trials, seed=seed)

    @property
    def headline(self) -> Recipe:
        return LocatedRecipe("located", None)
