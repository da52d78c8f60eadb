"""A probe that finds the positions to read by their content: learned queries pool them, then a linear read-out."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from .linear import _balanced_accuracy
from .minibatch import (
    Projections,
    Whitened,
    check_counts,
    checked_states,
    draw,
    log_shares,
    read,
    step_budget,
    stored,
    train,
    unlabelled,
)
from .probe import Examples

BATCH_IMAGES, BATCH_POSITIONS = 32, 96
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
    return (values.unflatten(0, (heads, classes)) * attention[:, None]).sum(3) + bias[..., None]


def _head(bias: Tensor, projections: Projections) -> Tensor:
    return _votes(bias, projections).mean(0)[None, ..., None]


@torch.inference_mode(False)
def fit_attention(
    x: Any, y: Any, *, heads: int, steps: int | None = None, seed: int = 0, device: str | None = None
) -> AttentionProbe:
    """Fit `heads` queries and their read-out on `x`, (images, positions, width), and classes `y`, (images,).

    A tenth of the images (drawn by `seed`) is held out to choose the checkpoint. By default, `steps` follows from
    the number of images.
    """
    check_counts(heads=heads, steps=steps)
    examples = Examples.of(checked_states(x), y, device=device)
    states = Whitened(examples, seed=seed, floor=VARIANCE_FLOOR)
    positions, classes = states.positions, examples.classes
    held_out = states.held_out
    one_hot = torch.eye(classes, device=examples.device)[examples.y].T
    salience = states.salience() if positions > BATCH_POSITIONS else None

    weight = INITIAL_SCALE * states.normal(heads * (classes + 1), states.axes)
    weight[:, heads:] = 0
    bias = log_shares(examples.y, classes)[None].clone()

    def loss() -> Tensor:
        images = states.training_images(BATCH_IMAGES)
        if salience is None:
            drawn, offset = torch.arange(positions), torch.zeros(1)
        else:
            drawn = draw(salience[images].cumsum(1), BATCH_POSITIONS, states.generator)
            offset = -salience[images].gather(1, drawn).log().float()  # undoes the bias of the draw
        votes = _votes(bias, states.project(weight, images[:, None] * positions + drawn), offset.to(examples.device))
        return -(votes.mean(0).log_softmax(0) * one_hot[:, images]).sum(0).mean()

    def score() -> Tensor:
        return _balanced_accuracy(states.held_out_logits(weight, partial(_head, bias)), one_hot[:, held_out])

    train([weight], [bias], loss, score, steps=steps or step_budget(len(held_out)), decay=DECAY)
    query, readout = states.on_states(weight)[0].split([heads, heads * classes])
    return AttentionProbe(*stored(query, readout.unflatten(0, (heads, classes)), bias[0], states.mean[0, 0]))
