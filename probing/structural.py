"""A letter-free probe that reads, from the states at any two nodes, whether and which way they are joined."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from ..data_gen import places
from ..data_gen.aspects.aspect import Aspect
from ..data_gen.aspects.question import Question
from ..errors import UsageError, require_integers
from ..transfer import send
from .annotations import Annotations
from .linear import balanced_accuracy
from .pooled import checked_masks, mean_states
from .probe import Examples
from .recipes import Recipe
from .solvers.minibatch import (
    Projections,
    Whitened,
    checked_states,
    log_shares,
    read,
    step_budget,
    stored,
    train,
    unlabelled,
)

CLASSES = 3
REVERSED = (0, 2, 1)
BATCH_IMAGES = 64
INITIAL_SCALE = 0.3
FLOORS_AND_DECAYS = ((30.0, 1.0), (1.0, 0.3))  # real states favour the first; a faint signal needs the second


@dataclass(frozen=True)
class StructuralProbe:
    """The logits of nodes i and j are 0 (unjoined), s(i, j) and s(j, i), so swapping the nodes swaps the last two.

    With z a node's centred mean state,
    s(i, j) = (source @ zi) · (target @ zj) + linear[0] · zi + linear[1] · zj + bias.
    """

    source: Float[Tensor, "rank width"]
    target: Float[Tensor, "rank width"]
    linear: Float[Tensor, "2 width"]
    bias: Float[Tensor, " 1"]
    mean: Float[Tensor, " width"]

    @torch.no_grad()
    def logits(self, x: Any, nodes: Any) -> Float[Tensor, "images nodes nodes 3"]:
        """They are all zero on the diagonal and wherever a node is missing. Leave those out of any score."""
        x = checked_states(x, len(self.mean))
        nodes = checked_masks(nodes, x, "nodes")
        weight = torch.cat([self.source, self.target, self.linear])
        examples, head = unlabelled(mean_states(x, nodes, None)[None]), partial(_head, self.bias.to(x.device))
        logits = read(examples, weight[None], self.mean[None, None], head)[0].permute(1, 2, 0)
        logits = torch.unflatten(logits, 1, (nodes.shape[1], -1))
        return logits.where(_pairs(nodes).to(x.device)[..., None], 0).contiguous()


def _head(bias: Tensor, projections: Projections) -> Float[Tensor, "1 3 images pairs"]:
    rank = projections.shape[1] // 2 - 1
    source, target, leaving, entering = projections[0].transpose(0, 1).split([rank, rank, 1, 1], 1)
    forward = source.mT @ target + leaving.mT + entering + bias
    return torch.stack([torch.zeros_like(forward), forward, forward.mT]).flatten(2)[None]


def _pairs(nodes: Bool[Tensor, "images nodes positions"]) -> Bool[Tensor, "images nodes nodes"]:
    """The ordered pairs of distinct nodes that are both there."""
    present = nodes.any(2)
    return present[:, :, None] & present[:, None] & ~torch.eye(present.shape[1], dtype=torch.bool, device=nodes.device)


@torch.inference_mode(False)
def fit_structural(
    x: Any,
    nodes: Any,
    links: Any,
    *,
    rank: int = 16,
    steps: int | None = None,
    seed: int = 0,
    device: str | None = None,
) -> StructuralProbe:
    """Fit on every ordered pair of nodes in `x`, (images, positions, width).

    `nodes` is boolean, (images, nodes, positions), and all False for a missing node. `links`, (images, nodes, nodes),
    is 0 for unjoined, 1 for row → column and 2 for column → row. A tenth of the images (drawn by `seed`) is held
    out to choose the checkpoint. By default, `steps` follows from the number of images.
    """
    require_integers(rank=rank, steps=1 if steps is None else steps)
    x = checked_states(x)
    nodes = checked_masks(nodes, x, "nodes")
    links = _checked_links(links, nodes)
    means = mean_states(x, nodes, device)
    present, pairs, links = (part.to(means.device) for part in (nodes.any(2), _pairs(nodes), links))
    usable = pairs.flatten(1).any(1)
    if usable.sum() < 2:
        raise UsageError(f"at least two images must have two or more nodes, got {int(usable.sum())}")
    means[~present] = means[present].mean(0, dtype=torch.float64).float()  # so that they do not skew the whitening
    examples, pairs, links = unlabelled(means[usable][None]), pairs[usable].flatten(1), links[usable].flatten(1)

    fit = partial(_fit, examples, pairs, links, rank=rank, steps=steps or step_budget(len(links)), seed=seed)
    return max((fit(floor, decay) for floor, decay in FLOORS_AND_DECAYS), key=lambda result: result[0])[1]


def _fit(
    examples: Examples,
    pairs: Bool[Tensor, "images pairs"],
    links: Int[Tensor, "images pairs"],
    floor: float,
    decay: float,
    *,
    rank: int,
    steps: int,
    seed: int,
) -> tuple[float, StructuralProbe]:
    """A probe on the nodes' mean states, after its score on the held-out images."""
    states = Whitened(examples, seed=seed, floor=floor)
    held_out = states.held_out
    one_hot = (torch.eye(CLASSES, device=examples.device)[links] * pairs[..., None]).permute(2, 0, 1)

    weight = INITIAL_SCALE * states.normal(2 * rank + 2, states.axes)
    weight[:, -2:] = 0
    bias = log_shares(links[pairs], CLASSES)[:2].diff()
    scale = torch.tensor([rank**-0.25] * 2 * rank + [1, 1], device=examples.device)[:, None]

    def loss() -> Tensor:
        images = states.training_images(BATCH_IMAGES)
        rows = images[:, None] * states.positions + torch.arange(states.positions)
        log_probs = _head(bias, states.project(weight * scale, rows))[0].log_softmax(0)
        images = send(images, examples.device)
        return -(log_probs * one_hot[:, images]).sum() / pairs[images].sum()

    def score() -> Tensor:
        logits, scored = states.held_out_logits(weight * scale, partial(_head, bias)), pairs[held_out]
        return balanced_accuracy(logits[:, :, scored, None], one_hot[:, held_out][:, scored])

    best = train([weight], [bias], loss, score, steps=steps, decay=decay)
    source, target, linear = states.on_states(weight * scale)[0].split([rank, rank, 2])
    return float(best), StructuralProbe(*stored(source, target, linear, bias, states.mean[0, 0]))


def _checked_links(links: Any, nodes: Tensor) -> Int[Tensor, "images nodes nodes"]:
    checked, (images, count, _) = torch.as_tensor(links).cpu(), nodes.shape
    if checked.shape != (images, count, count):
        raise UsageError(f"links must be {(images, count, count)}, got {tuple(checked.shape)}")
    if checked.is_floating_point() or checked.min() < 0 or checked.max() >= CLASSES:
        raise UsageError(f"links must hold the integers 0, 1 and 2, got {checked.unique()[:10].tolist()}")
    checked = checked.long()
    if clashes := (torch.tensor(REVERSED)[checked] != checked.mT).nonzero().tolist():
        image, row, column = clashes[0]
        raise UsageError(
            f"links must swap 1 and 2 when transposed, but image {image} has {int(checked[image, row, column])} "
            f"at ({row}, {column}) and {int(checked[image, column, row])} at ({column}, {row})"
        )
    return checked


@dataclass(frozen=True)
class StructuralRecipe(Recipe):
    """Learns from every pair of nodes, whatever their letters, and is then asked about the target pair."""

    scores_positions, needs_control, is_told_places = False, True, True

    def why_not(self, question: Question) -> str | None:
        if isinstance(question, Aspect) and question.link_labels:
            return None
        return "the label is not a matter of how two nodes are joined"

    def places(self, known: Annotations) -> list[str]:
        return ["both nodes"]

    def train(self, states: Tensor, known: Annotations, *, seed: int, device: str) -> StructuralProbe:
        nodes, joined = known.once(_graphs)
        return fit_structural(states, nodes, joined[known.order(len(states))], seed=seed, device=device)

    def predict(self, probe: StructuralProbe, states: Tensor, known: Annotations) -> Tensor:
        aspect, diagrams = known.question, [sample.diagram for sample in known.data if sample.diagram]
        assert isinstance(aspect, Aspect) and aspect.link_labels
        first, second = ([diagram.find(name) for diagram in diagrams] for name in aspect.target_nodes)
        by_link = probe.logits(states, known.once(_graphs)[0])[range(len(states)), first, second].cpu().softmax(-1)
        means = torch.tensor([[label == link for label in [*aspect.labels, None]] for link in aspect.link_labels])
        return (by_link @ means.float())[:, None]

    def restore(self, tensors: dict[str, Tensor]) -> StructuralProbe:
        return StructuralProbe(**tensors)


def _graphs(known: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """The `nodes` and `links` of `fit_structural`."""
    assert known.grid
    (rows, cols), diagrams = known.grid, [sample.diagram for sample in known.data if sample.diagram]
    most = max(len(diagram.nodes) for diagram in diagrams)
    nodes, joined = np.zeros((len(diagrams), most, rows * cols), bool), np.zeros((len(diagrams), most, most), np.int64)
    for image, diagram in enumerate(diagrams):
        count = len(diagram.nodes)
        nodes[image, :count] = places.node_masks(diagram, rows, cols)
        joined[image, :count, :count] = places.links(diagram)
    return nodes, joined
