"""What the non-convex probes share: whitened coordinates, the drawing of rows, and the training loop."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from ...errors import UsageError
from ...transfer import send
from ..probe import Examples
from .logistic import LogisticObjective

SAMPLE_ROWS_PER_FEATURE = 8
SALIENCE_DIRECTIONS, SALIENCE_CAP, SALIENCE_FLOOR = 32, 0.95, 0.1
LEARNING_RATE, BETAS, WARM_UP = 0.05, (0.9, 0.99), 10
CHECKPOINTS = 5

Projections = Float[Tensor, "probes outputs images positions"]
Head = Callable[[Projections], Float[Tensor, "probes classes images positions"]]
"""All of a probe after its first linear map. One that pools returns a single position."""


class Whitened:
    """Examples in coordinates where Adam converges quickly.

    Features are standardised, and each principal axis is divided by sqrt(its variance + `floor`). Full whitening
    would make noise as easy to learn as signal. The statistics come from a sample of the rows. Unless that sample
    is all of them, the weights are transformed and the states are left as they are.
    """

    def __init__(self, examples: Examples, *, floor: float, seed: int) -> None:
        self.examples, self.generator = examples, torch.Generator().manual_seed(seed)
        self.probes, images, self.positions, width = examples.x.shape
        self.held_out = examples.held_out(seed)
        self._training = (~self.held_out).nonzero()[:, 0].cpu()
        self._validation = unlabelled(examples.x[:, self.held_out.to(examples.x.device)], examples.device)

        size = images if self.positions == 1 else SAMPLE_ROWS_PER_FEATURE * width
        rows = torch.randperm(images * self.positions, generator=self.generator)[:size].sort().values
        sample = examples.rows(rows)
        labels = examples.y[rows // self.positions]
        self.objective = LogisticObjective(Examples(sample[:, :, None], labels, examples.classes))
        variances = self.objective.variances[..., :-1]
        total = (variances / (variances + floor)).sum(2, keepdim=True).clamp_min(1e-6)
        self.basis = self.objective.basis / ((variances + floor) * total).sqrt()  # rows have a mean square norm of 1
        self.axes = self.basis.shape[2]

        is_fast = examples.device.type != "cpu" or torch.cpu._is_avx512_bf16_supported()
        self.dtype = torch.bfloat16 if examples.x.dtype == torch.bfloat16 and is_fast else torch.float32
        # Some features have a mean hundreds of times their spread, so rows are centred before any product.
        # A mean that bfloat16 holds exactly lets that be done without converting them.
        self.mean = self.objective.mean.to(self.dtype)
        self._rounded_basis = self.basis.to(self.dtype)
        is_all = len(rows) == images * self.positions
        self._all_rows = ((sample - self.mean) @ self.basis).to(self.dtype) if is_all else None

    def normal(self, *shape: int) -> Tensor:
        """Standard normal values for each probe, the same on every device."""
        return torch.randn(self.probes, *shape, generator=self.generator).to(self.examples.device)

    def training_images(self, count: int) -> Int[Tensor, " images"]:
        """A random batch of the images that are not held out."""
        return self._training[torch.randperm(len(self._training), generator=self.generator)[:count]]

    def on_states(self, weight: Float[Tensor, "probes outputs axes"]) -> Float[Tensor, "probes outputs width"]:
        """The same weights, for centred states."""
        return weight @ self.basis.mT

    def project(self, weight: Float[Tensor, "probes outputs axes"], rows: Int[Tensor, "images drawn"]) -> Projections:
        """Some rows, numbered through all images, times `weight`."""
        weight, index, x = weight.to(self.dtype), rows.flatten(), self.examples.x
        if self._all_rows is not None:
            picked = self._all_rows.index_select(1, send(index, weight.device))
        else:
            if x.is_contiguous():  # the usual case for large states, and `Examples.rows` would convert them twice
                picked = x.flatten(1, 2).index_select(1, send(index, x.device))
            else:
                picked = self.examples.rows(send(index, x.device))
            weight, picked = _product(weight, self._rounded_basis), picked.to(self.mean).sub_(self.mean)
        return torch.unflatten(_product(weight, picked).float(), 2, rows.shape)

    def held_out_logits(self, weight: Float[Tensor, "probes outputs axes"], head: Head) -> Tensor:
        return read(self._validation, self.on_states(weight).to(self.dtype), self.mean, head)

    def salience(self) -> Float[Tensor, "images positions"]:
        """How often to draw each row: by its squared distance from the mean state at its position. No labels are used.

        Most patches are blank, and a uniform draw would spend the budget on them. The cap keeps outlier tokens
        from taking it instead, and the floor keeps every row in play.
        """
        directions = self.on_states(self.normal(SALIENCE_DIRECTIONS, self.axes)).to(self.dtype)
        sketch = read(self.examples, directions, self.mean, lambda projections: projections)[0]
        distance = sketch.sub_(sketch.mean(1, keepdim=True)).square_().sum(0).cpu()
        if not distance.isfinite().all():
            raise FloatingPointError("x holds non-finite values")
        distance.clamp_max_(distance.flatten().kthvalue(int(SALIENCE_CAP * distance.numel())).values)
        return (distance / distance.mean().clamp_min(1e-30) + SALIENCE_FLOOR).double()


def draw(cumulative: Float[Tensor, "... items"], count: int, generator: torch.Generator) -> Int[Tensor, "... count"]:
    """A systematic sample, by the running totals of the items' shares. An item of share zero is never drawn."""
    start = torch.rand(*cumulative.shape[:-1], 1, generator=generator).double()
    return torch.searchsorted(cumulative, (torch.arange(count) + start) / count * cumulative[..., -1:], right=True)


def read(
    examples: Examples,
    weight: Float[Tensor, "probes outputs width"],
    mean: Float[Tensor, "probes 1 width"],
    head: Head,
) -> Float[Tensor, "probes classes images positions"]:
    """`head` of `(x - mean) @ weight.T`, a few images at a time, multiplied in the precision of `weight`."""
    probes, images, positions, _ = examples.x.shape
    weight, mean = weight.to(examples.device), mean.to(examples.device)
    _, classes, _, places = head(weight.new_zeros(probes, weight.shape[1], 1, positions).float()).shape
    logits = weight.new_empty(probes, classes, images, places, dtype=torch.float32)
    for rows, x in examples.chunks():
        centred = x.to(weight.dtype, copy=True).sub_(mean)
        logits[:, :, rows] = head(_product(weight, centred).float().unflatten(2, (-1, positions)))
    return logits


def _product(weight: Float[Tensor, "probes outputs width"], rows: Float[Tensor, "probes rows width"]) -> Tensor:
    # In bfloat16 a batched product copies its transposed operand, which costs more than the arithmetic.
    return (weight[0] @ rows[0].T)[None] if len(weight) == 1 else weight @ rows.mT


def unlabelled(x: Float[Tensor, "probes images positions width"], device: torch.device | None = None) -> Examples:
    return Examples(x, torch.zeros(x.shape[1], dtype=torch.int64, device=device or x.device), 1)


def checked_states(x: Any, width: int | None = None) -> Float[Tensor, "images positions width"]:
    states = torch.as_tensor(x).detach()
    if states.ndim != 3 or not states.numel() or width not in (None, states.shape[2]):
        raise UsageError(f"x must be (images, positions, {width or 'width'}), got {tuple(states.shape)}")
    return states


def step_budget(images: int) -> int:
    """300 steps from 60 to 800 images, and in proportion to the images outside that range."""
    return min(5 * images, max(300, 3 * images // 8))


def log_shares(labels: Int[Tensor, " labels"], classes: int) -> Float[Tensor, " classes"]:
    """The best logits that ignore the states."""
    return (labels.bincount(minlength=classes) / len(labels)).clamp_min(1e-9).log()


def train(
    weights: Sequence[Tensor],
    biases: Sequence[Tensor],
    loss: Callable[[], Tensor],
    score: Callable[[], Float[Tensor, " probes"]],
    *,
    steps: int,
    decay: float,
) -> Float[Tensor, " probes"]:
    """Run AdamW on `loss`, which draws a new batch each time. Leave each probe at its best checkpoint, and score it.

    Every parameter has the probes as its first axis. Ties in `score` go to the later checkpoint.
    """
    parameters = [parameter.requires_grad_() for parameter in (*weights, *biases)]
    groups = [{"params": weights, "weight_decay": decay}, {"params": biases, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, betas=BETAS, fused=True)
    checkpoints = {steps - steps * earlier // CHECKPOINTS for earlier in range(CHECKPOINTS)}
    best = [parameter.detach().clone() for parameter in parameters]
    best_score = best[0].new_full((len(best[0]),), -torch.inf)
    for step in range(1, steps + 1):
        for group in optimiser.param_groups:
            group["lr"] = LEARNING_RATE * min(step / WARM_UP, 1, 2 * (steps + 1 - step) / steps)
        with torch.enable_grad():
            loss().backward()
        optimiser.step()
        optimiser.zero_grad()
        if step in checkpoints:
            with torch.no_grad():
                current = score()
                better, best_score = current >= best_score, current.maximum(best_score)
                for kept, parameter in zip(best, parameters, strict=True):
                    kept.copy_(parameter.where(better.view(-1, *[1] * (kept.ndim - 1)), kept))
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise FloatingPointError("x holds non-finite values")
    for kept, parameter in zip(best, parameters, strict=True):
        parameter.requires_grad_(False).copy_(kept)
    return best_score


def stored(*parts: Tensor) -> list[Tensor]:
    """As safetensors needs them: on the CPU, contiguous, and sharing no memory."""
    return [part.to("cpu", torch.float32, copy=True).contiguous() for part in parts]
