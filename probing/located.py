"""The default probe: a linear classifier that must find the target before it may name a label.

In training it is told where the target is. It learns two linear outputs: whether a position is on the target, and the
label there. In testing it is told nothing, and says ⊥ wherever the first output is too low. A model may instead copy
the label to other positions, so a probe that answers anywhere is fitted too, and kept if it is clearly better.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from ..data_gen.decoys import decoys_of
from ..data_gen.training_places import interest, sides, target_places
from ..transfer import send
from .annotations import Annotations
from .decisions import CLEAR_Z, label_rule, threshold
from .probe import Probe, group_folds
from .solvers.ridge import Ridge, guesses_by_fold
from .stats.contrasts import Classes, DecoyClasses, beyond_decoys, beyond_strata
from .stats.verdict import ALPHA, refit_p

PENALTIES = (1e3, 1e2, 1e1, 1e0, 1e-1, 1e-2, 1e-3)
SHUFFLES = 199
GROUP_FOLDS = 5
ROWS, ROWS_PER_IMAGE = 2**15, (4, 64)  # positions drawn for training: in all, and the fewest and most of an image
STEEPNESS = 1e3  # so that the output for the target decides against ⊥, and the one for the label among the labels
SHARPNESS = 4  # so that a few rows on the target outweigh the noise of all the others
USUAL_SHARE, OUTLIER_RATIO = 0.9, 8  # a row is an outlier if its norm is so many times that of so many rows
CLEARLY_BETTER = 1.25  # as a ratio of z-scores


@dataclass(frozen=True)
class Targets:
    """What is known of the labelled training images."""

    classes: Classes
    decoys: DecoyClasses | None = None
    places: Bool[np.ndarray, "places images positions"] | None = None
    """Where the target is, the likeliest place first. None if there is none, and for text."""
    interest: Float[np.ndarray, "images positions"] | None = None
    """How likely each position is to be drawn for training. It must not tell the target from its decoys."""
    sides: Int[np.ndarray, "images positions"] | None = None
    """For a target with several nodes, which of them each position is nearest to."""
    groups: Int[np.ndarray, " images"] | None = None
    """Images with one number, such as copies, are left out of the fit together and shuffled together."""


def targets_of(known: Annotations) -> Targets:
    decoys = decoys_of(known.question, known.data)
    targets = Targets(known.classes, decoys.classes if decoys else None, groups=known.groups)
    if known.grid is None or not known.has_target:
        return targets
    return replace(
        targets,
        places=np.stack([target_places(sample, *known.grid) for sample in known.data], axis=1),
        interest=np.array([interest(sample, *known.grid) for sample in known.data]),
        sides=np.array([sides(sample, *known.grid) for sample in known.data]),
    )


@dataclass(frozen=True)
class CheckedProbe(Probe):
    """A probe whose last class is ⊥, with what its training images say of it. Their layouts are all different."""

    fits: Float[Tensor, "probes labellings"]
    """How well it fits the training labels, and then each of the same shuffles of them, in standard deviations."""
    decoy_z: Float[Tensor, " probes"]
    """How far it reads the target rather than its decoys, in images left out of the fit. NaN without decoys."""


@torch.no_grad()
def fit_located(
    x: Float[Tensor, "images positions width"],
    known: Targets,
    *,
    l2: float | None = None,
    per_position: bool = False,
    seed: int = 0,
    device: str | None = None,
) -> CheckedProbe:
    """One probe for all positions, or one for each. Without `l2`, left-out images choose the penalty."""
    where = torch.device(device or x.device)
    labellings = send(_labellings(known.classes, known.groups, seed), where)
    if per_position:
        anywhere = torch.ones(1, len(x), 1, device=where)
        fitted = [_fit(x[:, at, None].to(where), anywhere, labellings, known, l2) for at in range(x.shape[1])]
        return CheckedProbe(*map(torch.cat, zip(*(vars(probe).values() for probe in fitted), strict=True)))
    images, positions = np.arange(len(x))[:, None], _draw_positions(len(x), x.shape[1], known.interest, seed)
    places = [] if known.places is None else list(known.places[:, images, positions])
    masks = send(np.array([*places, np.ones(positions.shape)], np.float32), where)
    known = known if known.sides is None else replace(known, sides=known.sides[images, positions])
    return _fit(
        _without_outliers(x[send(images, x.device), send(positions, x.device)].to(where)), masks, labellings, known, l2
    )


def _without_outliers(x: Float[Tensor, "images rows width"]) -> Tensor:
    """Large models give a few patches a huge norm, which would rule the scale of every feature. They are shrunk."""
    norms = torch.linalg.vector_norm(x, dim=2, keepdim=True).float()
    usual = norms.flatten().kthvalue(ceil(USUAL_SHARE * norms.numel())).values
    return x.mul_((usual / norms).where((norms > OUTLIER_RATIO * usual) & (usual > 0), 1).to(x.dtype))


def _labellings(classes: Classes, groups: Classes | None, seed: int) -> Float[np.ndarray, "labellings classes images"]:
    """Centred targets in which a rare class counts as much as a common one: the true ones, then shuffles."""
    one_hot = np.eye(classes.max() + 1)[classes]
    targets = (one_hot / one_hot.mean(0) - 1) / one_hot.shape[1]
    rng, order = np.random.default_rng([seed, *b"refits"]), np.arange(len(classes))
    first = unit = order
    if groups is not None:
        _, first, unit = np.unique(np.stack([groups, classes], 1), axis=0, return_index=True, return_inverse=True)
    orders = np.vstack([order, rng.permuted(np.tile(first, (SHUFFLES, 1)), axis=1)[:, unit]])
    labellings = targets.astype(np.float32)[orders]
    if groups is not None:  # they differ in size, so a shuffle changes the classes' shares
        labellings -= labellings.mean(1, keepdims=True)
    return np.ascontiguousarray(labellings.mT)


def _draw_positions(images: int, positions: int, interest: np.ndarray | None, seed: int) -> np.ndarray:
    waits = np.random.default_rng([seed, *b"rows"]).exponential(size=(images, positions))
    count = min(int(np.clip(ROWS // images, *ROWS_PER_IMAGE)), max(positions // 2, 1))
    return np.argpartition(waits if interest is None else waits / interest, count - 1)[:, :count]


@dataclass(frozen=True, kw_only=True)
class _Head:
    """The fit for one place of the target. `there` and `labels` are its centred outputs for left-out images."""

    on_target: Bool[np.ndarray, "images rows"]
    there: Float[np.ndarray, "images rows"]
    labels: Float[np.ndarray, "images rows classes"]
    there_weight: Float[np.ndarray, "1 width"]
    label_weight: Float[np.ndarray, "classes width"]
    l2: float

    def specificity(self, known: Targets) -> float:
        """A z-score. Each row answers alone, and counts by how much it seems to be on the target.

        A row on A may know A's edges, and one on B may know B's. Only together would they single out the edge AB, so
        the rows of each side are judged apart.
        """
        count, classes, images = self.labels.shape[2], known.classes, np.arange(len(known.classes))
        answers = np.eye(count)[self.labels.argmax(2)] - 1 / count
        trust, scores = (self.there + self.on_target.mean()).clip(0).astype(np.float64) ** SHARPNESS, []
        for side in [True] if known.sides is None else (known.sides == number for number in np.unique(known.sides)):
            votes = ((trust * side)[..., None] * answers).sum(1) / max((trust * side).sum(1).mean(), 1e-30)
            if known.decoys is None:
                scores.append(beyond_strata(votes, classes, np.zeros_like(classes)).z)
            else:
                scores.append(
                    beyond_decoys(votes[images, classes], classes, votes[images, known.decoys], known.decoys)[0]
                )
        return max(scores)

    def classifier(self, classes: Classes) -> tuple[np.ndarray, np.ndarray]:
        """The weights and biases of the labels, and then of ⊥."""
        matrix, offset = label_rule(self.labels, self.on_target, classes)
        gate, opening = np.zeros_like(self.there_weight), STEEPNESS if self.on_target.all() else -STEEPNESS
        if not self.on_target.all() and (least := threshold(self.there, self.on_target)) is not None:
            scale = STEEPNESS / self.there.std()
            gate, opening = scale * self.there_weight, -scale * least
        return np.vstack([matrix @ self.label_weight, -gate]), np.append(offset, -opening)


def _fit(
    x: Float[Tensor, "images rows width"],
    masks: Float[Tensor, "places images rows"],
    labellings: Float[Tensor, "labellings classes images"],
    known: Targets,
    l2: float | None,
) -> CheckedProbe:
    ridge, penalties = Ridge(x), PENALTIES if l2 is None else (l2,)
    shares = masks.mean((1, 2))
    # For each place: whether a row is there, then its image's label if it is.
    targets = torch.cat([(masks - shares[:, None, None])[..., None], masks[..., None] * labellings[0].T[:, None]], 3)
    outputs = targets.permute(1, 2, 0, 3).flatten(2)
    weights, guesses = ridge.fit(outputs, penalties)
    if known.groups is not None:
        guesses = guesses_by_fold(x, outputs, group_folds(known.classes, known.groups, GROUP_FOLDS, seed=0), penalties)
    weights, guesses = weights.unflatten(1, (len(masks), -1)), guesses.unflatten(3, (len(masks), -1)).movedim(3, 0)
    errors = (guesses - targets[:, None]).square_().sum((2, 3)).nan_to_num(torch.inf)
    best = zip(errors[..., 0].argmin(1).tolist(), errors[..., 1:].sum(2).argmin(1).tolist(), strict=True)
    heads = [
        _Head(
            on_target=masks[place].bool().cpu().numpy(),
            there=guesses[place, there, ..., 0].cpu().numpy(),
            labels=guesses[place, label, ..., 1:].cpu().numpy(),
            there_weight=weights[there, place, :1].cpu().numpy(),
            label_weight=weights[label, place, 1:].cpu().numpy(),
            l2=penalties[label],
        )
        for place, (there, label) in enumerate(best)
    ]
    head, specificity = heads[0], heads[0].specificity(known)
    for other in heads[1:]:
        if (score := other.specificity(known)) > max(CLEARLY_BETTER * specificity, CLEAR_Z):
            head, specificity = other, score
    explained = torch.cat([ridge.explained(mask, labellings, penalties) for mask in masks], 1)
    fits = _standardised(explained.cpu()).amax(1)[None]
    weight, bias = head.classifier(known.classes)
    if refit_p(fits.numpy())[0] > ALPHA:  # what it learnt is luck, which could score far above chance or far below
        weight[:-1], bias[:-1] = 0, 0
    return CheckedProbe(
        weight=torch.tensor(weight[None], dtype=torch.float32),
        bias=torch.tensor(bias[None], dtype=torch.float32),
        mean=ridge.mean[None].cpu(),
        l2=torch.tensor([head.l2], dtype=torch.float32),
        fits=fits,
        decoy_z=torch.tensor([np.nan if known.decoys is None else specificity]),
    )


def _standardised(explained: Float[Tensor, "labellings fits"]) -> Tensor:
    """Sums of squares are skewed, and their cube roots are close to normal, so that all fits can be compared."""
    roots = explained.clamp_min(0) ** (1 / 3)
    return ((roots - roots[1:].mean(0)) / roots[1:].std(0)).nan_to_num(0, 0, 0)
