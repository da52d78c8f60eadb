"""A probe with one hidden layer, which reads one position at a time."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from ..errors import UsageError, require_integers
from ..transfer import send
from .linear import balanced_accuracy, search_penalty
from .probe import Examples
from .recipes import Recipe
from .solvers.logistic import LogisticObjective
from .solvers.minibatch import (
    Projections,
    Whitened,
    checked_states,
    draw,
    log_shares,
    read,
    step_budget,
    stored,
    train,
    unlabelled,
)

ROWS_PER_POSITION, FEWEST_ROWS, MOST_ROWS = 8, 64, 2048
VARIANCE_FLOOR, INITIAL_SCALE = 0.3, 0.3
SHARED_DECAY, ONE_POSITION_DECAY = 0.1, 0.5


@dataclass(frozen=True)
class MlpProbe:
    """One network for all positions, or one for each: a layer of ReLUs added to a linear classifier."""

    weight: Float[Tensor, "probes hidden+classes width"]
    """On centred states: the hidden units, then the linear classifier."""
    bias: Float[Tensor, "probes hidden+classes"]
    readout: Float[Tensor, "probes classes hidden"]
    mean: Float[Tensor, "probes width"]

    @torch.no_grad()
    def logits(self, x: Any) -> Float[Tensor, "images positions classes"]:
        probes, width = self.mean.shape
        x = checked_states(x, width)
        if probes not in (1, x.shape[1]):
            raise UsageError(f"x must be (images, {probes}, {width}), got {tuple(x.shape)}")
        examples = unlabelled(x[None] if probes == 1 else x.transpose(0, 1)[:, :, None])
        head = partial(_head, self.bias.to(x.device), self.readout.to(x.device))
        return read(examples, self.weight, self.mean[:, None], head).permute(2, 0, 3, 1).flatten(1, 2).contiguous()


def _head(bias: Tensor, readout: Tensor, projections: Projections) -> Tensor:
    classes, hidden = readout.shape[1:]
    units, linear = (projections.flatten(2) + bias[..., None]).split([hidden, classes], 1)
    return torch.unflatten(torch.baddbmm(linear, readout, units.relu()), 2, projections.shape[2:])


@torch.inference_mode(False)
def fit_mlp(
    x: Any,
    y: Any,
    *,
    hidden: int,
    per_position: bool = False,
    steps: int | None = None,
    seed: int = 0,
    device: str | None = None,
    groups: Any = None,
) -> MlpProbe:
    """Fit `hidden` ReLUs and a linear classifier on `x`, (images, positions, width), and classes `y`, (images,).

    All positions share one network, unless `per_position` gives each its own. A tenth of the images (drawn by
    `seed`) is held out to choose the checkpoint. By default, `steps` follows from the number of images.
    """
    require_integers(hidden=hidden, steps=1 if steps is None else steps)
    examples = Examples.of(checked_states(x), y, per_position=per_position, device=device, groups=groups)
    states = Whitened(examples, seed=seed, floor=VARIANCE_FLOOR)
    probes, positions, classes = states.probes, states.positions, examples.classes
    held_out = states.held_out
    one_hot = torch.eye(classes, device=examples.device)[examples.y].T

    # Drawing by salience ignores the labels, so it leaves P(class | state) as it is. Balancing the classes would
    # not: any red patch would then say red, whether or not it lies on the node that is asked about.
    cumulative = (states.salience() * ~held_out.cpu()[:, None]).flatten().cumsum(0) if positions > 1 else None
    batch = min(max(ROWS_PER_POSITION * positions, FEWEST_ROWS), MOST_ROWS)

    weight = INITIAL_SCALE * states.normal(hidden + classes, states.axes)
    bias, readout = weight.new_zeros(probes, hidden + classes), weight.new_zeros(probes, classes, hidden)
    weight[:, hidden:], bias[:, hidden:] = 0, log_shares(examples.y, classes)

    def head(projections: Projections) -> Tensor:
        return _head(bias, readout / hidden**0.5, projections)

    def loss() -> Tensor:
        rows = states.training_images(batch) if cumulative is None else draw(cumulative, batch, states.generator)
        log_probs = head(states.project(weight, rows[:, None]))[..., 0].log_softmax(1)
        return -(log_probs * one_hot[:, send(rows // positions, examples.device)]).sum() / len(rows)

    def score() -> Tensor:
        return balanced_accuracy(states.held_out_logits(weight, head), one_hot[:, held_out])

    decay = SHARED_DECAY if positions > 1 else ONE_POSITION_DECAY
    scores = train([weight, readout], [bias], loss, score, steps=steps or step_budget(len(held_out)), decay=decay)
    probe = MlpProbe(*stored(states.on_states(weight), bias, readout / hidden**0.5, states.mean[:, 0]))
    return probe if positions > 1 else _or_linear(probe, scores, states.objective, held_out)


def _or_linear(probe: MlpProbe, scores: Tensor, objective: LogisticObjective, held_out: Tensor) -> MlpProbe:
    """Put the converged linear probe in the place of each network that does not beat it on the held-out images.

    With more features than examples, a network can fit the training images before it finds a faint linear signal.
    """
    l2, point = search_penalty(objective, held_out, by_accuracy=True)
    validation = held_out.nonzero()[:, 0]
    wins = (balanced_accuracy(objective.logits(point, validation), objective.one_hot[:, validation]) >= scores).cpu()
    linear, hidden = objective.probe(point, l2), probe.readout.shape[2]
    probe.weight[wins, hidden:], probe.bias[wins, hidden:] = linear.weight[wins], linear.bias[wins]
    probe.mean[wins], probe.readout[wins] = linear.mean[wins], 0
    return probe


@dataclass(frozen=True)
class MlpRecipe(Recipe):
    hidden: int
    needs_control = True

    def __post_init__(self) -> None:
        require_integers(hidden=self.hidden)

    def fit(self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str, groups: Any = None) -> MlpProbe:
        return fit_mlp(x, y, hidden=self.hidden, per_position=per_position, seed=seed, device=device, groups=groups)

    def restore(self, tensors: dict[str, Tensor]) -> MlpProbe:
        return MlpProbe(**tensors)
