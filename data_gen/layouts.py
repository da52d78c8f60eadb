"""The test layouts: where the nodes of an evaluation set stand."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ..errors import UsageError
from .options import with_defaults
from .placement import DECIMALS, MARGIN, Positions, random_positions, require_room
from .stimulus import DEFAULT_STIMULUS, Stimulus


class Layout:
    """A family of node placements. This base class gives random ones, each kept for a whole test subset.

    A subclass overrides `place`, and lists what it accepts under `options` in `default_options`.

    Attributes:
        name: Names the results, and seeds the positions.
        options: The config's options, over `default_options`.
        stimulus: The `diagram` and `render` settings.
        is_fixed: Whether the diagrams of a subset share their positions.
        pins_a: Whether node A has one place in all subsets.
    """

    is_fixed: ClassVar[bool] = True
    pins_a: ClassVar[bool] = False
    default_options: ClassVar[Mapping[str, Any]] = {}

    def __init__(
        self, *, name: str, options: Mapping[str, Any] | None = None, stimulus: Stimulus = DEFAULT_STIMULUS
    ) -> None:
        self.name, self.stimulus = name, stimulus
        self.options = with_defaults(f"layout {name}", options, self.default_options)

    def place(self, rng: np.random.Generator) -> Positions:
        """The centres of `stimulus.nodes` nodes, the targets first, as an array of (x, y) rows."""
        return random_positions(rng, self.stimulus.nodes)


class RandomLayout(Layout):
    """New positions for every diagram, as in training."""

    is_fixed = False


class PinnedLayout(Layout):
    """Node A at the options `x` and `y`, and the others placed at random for each subset."""

    pins_a = True
    default_options: ClassVar[Mapping[str, Any]] = {"x": None, "y": None}

    def __init__(
        self, *, name: str, options: Mapping[str, Any] | None = None, stimulus: Stimulus = DEFAULT_STIMULUS
    ) -> None:
        super().__init__(name=name, options=options, stimulus=stimulus)
        for axis, value in self.options.items():
            if not isinstance(value, int | float) or not MARGIN <= value <= 1 - MARGIN:
                limits = f"from {MARGIN:.3f} to {1 - MARGIN:.3f}"
                raise UsageError(f"layout {name}: options.{axis} must be a number {limits}, got {value!r}")
        require_room(stimulus.nodes, first=(self.options["x"], self.options["y"]))

    def place(self, rng: np.random.Generator) -> Positions:
        return random_positions(rng, self.stimulus.nodes, first=(self.options["x"], self.options["y"]))


class CircleLayout(Layout):
    """Nodes evenly spaced on a circle, which is turned and relettered for each subset."""

    def place(self, rng: np.random.Generator) -> Positions:
        nodes = self.stimulus.nodes
        angles = 2 * np.pi * (rng.permutation(nodes) + rng.random()) / nodes
        directions: Positions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return np.round(0.5 + (0.5 - MARGIN) * directions, DECIMALS)
