"""The series of probes that a job fits: one probe for each layer of a component."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..probing.recipes import LinearRecipe, PaperRecipe, PooledRecipe, Recipe, StructuralRecipe
from .sources import Drawn, Source


@dataclass(frozen=True)
class Rung:
    """A recipe, and the config that built it."""

    recipe: Recipe
    settings: dict[str, Any] = field(hash=False)


@dataclass(frozen=True)
class Reader:
    component: str
    rung: Rung
    baseline: str | None = None
    shared: bool = False
    """Whether it is the paper's shared probe that stands beside a located one."""

    @property
    def located(self) -> bool:
        """Whether its probes are those of `probing.located`."""
        linear = isinstance(self.rung.recipe, LinearRecipe | PaperRecipe)
        return linear and not self.shared and self.baseline != "no_absent"

    @property
    def paper(self) -> "Reader":
        """The reader that gives its `paper_*` scores."""
        return replace(self, shared=True) if self.located else self

    @property
    def control(self) -> "Reader | None":
        """The shuffled-label control that it has to beat, if its recipe asks for one. A control is its own."""
        needed = self.rung.recipe.needs_control and self.baseline in (None, "shuffled")
        return replace(self, baseline="shuffled") if needed else None

    @property
    def is_told_places(self) -> bool:
        """Whether it is given the target's place even in testing."""
        return isinstance(self.rung.recipe, PooledRecipe | StructuralRecipe)

    def restore(self, tensors: dict[str, Any]) -> Any:
        """One layer's probe, from its stored fields."""
        from ..probing.located import CheckedProbe

        return CheckedProbe(**tensors) if self.located else self.rung.recipe.restore(tensors)

    @property
    def states(self) -> str:
        """What it reads: the `model`, raw `pixels`, or the model with `random_weights`."""
        return self.baseline if self.baseline in ("pixels", "random_weights") else "model"

    def why_not_applicable(self, source: Source) -> str | None:
        recipe, aspect = self.rung.recipe, source.question if isinstance(source, Drawn) else None
        placed = self.is_told_places
        if self.component == "lm_text" and (self.baseline == "pixels" or not recipe.scores_positions):
            return "it reads image positions, not text"
        if self.baseline == "no_absent" and (aspect is None or placed):
            return "these probes are trained without ⊥ anyway"
        if placed and aspect is None:
            return "it needs to know where the nodes are, which a manifest does not say"
        if aspect and isinstance(recipe, PooledRecipe) and len(aspect.target_nodes) not in (1, 2):
            return "the question names no one node or pair of nodes to pool at"
        if aspect and isinstance(recipe, StructuralRecipe) and aspect.link_labels is None:
            return "the label is not a matter of how two nodes are joined"
        return None
