"""A probe that finds the positions to read by their content: learned queries pool them, then a linear read-out."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from ..errors import require_integers
from ..transfer import send
from .linear import balanced_accuracy
from .probe import Examples
from .recipes import Recipe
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

BATCH_IMAGES, BATCH_POSITIONS = 32, 96
# Drawing by salience alone generalises best, but too seldom meets a signal that lies on very few patches.
FOLLOWING = (0.0, 0.5)
VARIANCE_FLOOR, DECAY, INITIAL_SCALE = 1.0, 0.1, 0.1


@dataclass(frozen=True)
class AttentionProbe:
    """The mean over heads of a linear read-out of the centred states, pooled by `softmax(states @ query)`."""

    query: Float[Tensor, "heads width"]
    readout: Float[Tensor, "heads classes width"]
    bias: Float[Tensor, " classes"]
    mean: Float[Tensor, " width"]

    @torch.no_grad()
    def logits(self, x: Any) -> Float[Tensor, "images 1 classes"]:
        x = checked_states(x, len(self.mean))
        weight = torch.cat([self.query, self.readout.flatten(0, 1)])
        head = partial(_head, self.bias[None].to(x.device))
        return read(unlabelled(x[None]), weight[None], self.mean[None, None], head)[0].permute(1, 2, 0).contiguous()


def _votes(bias: Tensor, projections: Projections, offset: Tensor | float = 0) -> Float[Tensor, "heads classes images"]:
    """Each head's logits. Reading out before pooling gives the same sum from a single product with the states."""
    classes = bias.shape[1]
    heads = projections.shape[1] // (classes + 1)
    scores, values = projections[0].split([heads, heads * classes])
    attention = (scores + offset).softmax(2)
    return torch.sum(values.unflatten(0, (heads, classes)) * attention[:, None], 3) + bias[..., None]


def _head(bias: Tensor, projections: Projections) -> Tensor:
    return _votes(bias, projections).mean(0)[None, ..., None]


class _PositionSampler:
    """Draws an image's positions by salience, or for a share `following`, by their attention when last drawn."""

    def __init__(self, states: Whitened, salience: Float[Tensor, "images positions"], following: float) -> None:
        self.generator, self.device = states.generator, states.examples.device
        self.salience, self.following = normalize(salience, p=1), following
        self.attention = torch.full_like(self.salience, 1 / states.positions)

    def draw(self, images: Tensor) -> tuple[Int[Tensor, "images drawn"], Float[Tensor, "images drawn"]]:
        """The positions, and the offsets to their scores that undo the bias of the draw."""
        shares = self.salience[images].lerp(normalize(self.attention[images], p=1), self.following)
        drawn = draw(shares.cumsum(1), BATCH_POSITIONS, self.generator)
        return drawn, send(-(BATCH_POSITIONS * shares.gather(1, drawn)).log().float(), self.device)

    def remember(
        self, images: Tensor, drawn: Tensor, scores: Float[Tensor, "heads images drawn"], offset: Tensor | float
    ) -> None:
        attention = (scores - (scores + offset).logsumexp(2, keepdim=True)).exp().mean(0).to(self.attention)
        self.attention[images] = self.attention[images].scatter_reduce(1, drawn, attention, "amax", include_self=False)


@torch.inference_mode(False)
def fit_attention(
    x: Any,
    y: Any,
    *,
    heads: int,
    steps: int | None = None,
    seed: int = 0,
    device: str | None = None,
    groups: Any = None,
) -> AttentionProbe:
    """Fit `heads` queries and their read-out on `x`, (images, positions, width), and classes `y`, (images,).

    A tenth of the images (drawn by `seed`) is held out to choose the checkpoint and, where there are too many
    positions to train on all at once, the way of sampling them. By default, `steps` follows from the number of images.
    """
    require_integers(heads=heads, steps=1 if steps is None else steps)
    examples = Examples.of(checked_states(x), y, device=device, groups=groups)
    states = Whitened(examples, seed=seed, floor=VARIANCE_FLOOR)
    fit = partial(_fit, states, heads=heads, steps=steps or step_budget(len(examples.y)))
    if states.positions <= BATCH_POSITIONS:
        return fit(None)[1]
    salience = states.salience()
    fits = (fit(_PositionSampler(states, salience, following)) for following in FOLLOWING)
    return max(fits, key=lambda result: result[0])[1]


def _fit(states: Whitened, sampler: _PositionSampler | None, *, heads: int, steps: int) -> tuple[float, AttentionProbe]:
    """A probe, after its score on the held-out images."""
    examples, positions, classes = states.examples, states.positions, states.examples.classes
    held_out = states.held_out
    one_hot = torch.eye(classes, device=examples.device)[examples.y].T

    weight = INITIAL_SCALE * states.normal(heads * (classes + 1), states.axes)
    weight[:, heads:] = 0
    bias = log_shares(examples.y, classes)[None].clone()

    def loss() -> Tensor:
        images = states.training_images(BATCH_IMAGES)
        drawn, offset = (torch.arange(positions), 0.0) if sampler is None else sampler.draw(images)
        projections = states.project(weight, images[:, None] * positions + drawn)
        if sampler is not None and sampler.following:  # the next draw waits for a GPU to finish this step
            sampler.remember(images, drawn, projections[0, :heads].detach(), offset)
        votes = _votes(bias, projections, offset)
        return -(votes.mean(0).log_softmax(0) * one_hot[:, send(images, examples.device)]).sum(0).mean()

    def score() -> Tensor:
        return balanced_accuracy(states.held_out_logits(weight, partial(_head, bias)), one_hot[:, held_out])

    best = train([weight], [bias], loss, score, steps=steps, decay=DECAY)
    query, readout = states.on_states(weight)[0].split([heads, heads * classes])
    parts = stored(query, readout.unflatten(0, (heads, classes)), bias[0], states.mean[0, 0])
    return float(best), AttentionProbe(*parts)


@dataclass(frozen=True)
class AttentionRecipe(Recipe):
    heads: int
    scores_positions, needs_control = False, True

    def __post_init__(self) -> None:
        require_integers(heads=self.heads)

    def fit(
        self, x: Tensor, y: Tensor, *, per_position: bool, seed: int, device: str, groups: Any = None
    ) -> AttentionProbe:
        return fit_attention(x, y, heads=self.heads, seed=seed, device=device, groups=groups)

    def restore(self, tensors: dict[str, Tensor]) -> AttentionProbe:
        return AttentionProbe(**tensors)
