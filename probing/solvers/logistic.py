"""The logistic loss over many rows, read in chunks, with its gradient and a preconditioner.

Loops over chunks write into tensors made beforehand. Small results kept between large temporaries would
fragment the heap, and memory would grow by a chunk each time round.
"""

from functools import cached_property

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from ..probe import Examples, Probe
from .lbfgs import Point, Slope

COVARIANCE_ROWS_PER_FEATURE = 24
MAX_PROJECTED_VALUES = 2**27
HALF_PRECISION_ROWS = 2**15  # enough rows for bfloat16's rounding to average out


class LogisticObjective:
    """Mean cross-entropy + l2 / 2 × the squared weights, on standardised features.

    A point holds the weights in the eigenbasis of the feature covariance, then the bias. The Hessian is
    nearly diagonal there, and large states are never copied or transformed.
    """

    def __init__(self, examples: Examples) -> None:
        self.examples = examples
        _, images, self.positions, _ = examples.x.shape
        self.one_hot = torch.eye(examples.classes, device=examples.device)[examples.y].T
        self.image_means, self.mean, deviation = _moments(examples)
        if not deviation.isfinite().all():
            raise FloatingPointError("x holds non-finite values")
        inverse_deviation = deviation.reciprocal().where(deviation > 0, 0)
        variances, directions = _principal_axes(examples, self.mean, inverse_deviation)
        self.basis = directions * inverse_deviation.mT
        self.variances = pad(variances[:, None], (0, 1), value=1)
        self.is_weight = pad(torch.ones_like(variances[:1, None]), (0, 1))
        self.half_precision = (
            examples.x.dtype == torch.bfloat16
            and examples.device.type == "cpu"
            and images * self.positions >= HALF_PRECISION_ROWS
            and torch.cpu._is_avx512_bf16_supported()
        )

    def prior(self) -> Point:
        """The best point with no weights."""
        log_shares = self.one_hot.mean(1).clamp_min(1e-9).log()
        return torch.where(self.is_weight == 0, log_shares[:, None].expand(len(self.basis), -1, -1), 0)

    def probe(self, point: Point, l2: Tensor) -> Probe:
        parts = (point[..., :-1] @ self.basis.mT, point[..., -1], self.mean[:, 0], l2)
        return Probe(*(part.cpu().contiguous() for part in parts))

    def logits(self, point: Point, images: Tensor) -> Float[Tensor, "probes classes images positions"]:
        kernel = self._kernel(point)
        logits = point.new_empty(*point.shape[:2], len(images), self.positions)
        for rows, x in kernel.examples.chunks(images):
            logits[:, :, rows] = kernel.logits(x).unflatten(2, (-1, self.positions))
        return logits

    @cached_property
    def projected(self) -> Examples:
        """The standardised rows, on the axes of a point."""
        rows = (self.examples.x[:, :, 0].to(self.examples.device).float() - self.mean) @ self.basis
        return Examples(rows[:, :, None], self.examples.y, self.examples.classes)

    def _kernel(self, point: Point) -> "_Kernel":
        if self.positions == 1 and self.examples.x.numel() <= MAX_PROJECTED_VALUES:
            return _ProjectedKernel(self, point[..., :-1], point[..., -1:])
        kind = _HalfKernel if self.half_precision else _Kernel
        return kind(self, point[..., :-1] @ self.basis.mT, point[..., -1:])

    def evaluate(self, point: Point, l2: Float[Tensor, " probes"], training: Bool[Tensor, " images"]) -> Slope:
        """One pass over the states."""
        kernel = self._kernel(point)
        probes, classes, _ = point.shape
        share = training / (training.sum() * self.positions)
        losses = point.new_empty(probes, len(share))
        gradient, bias_gradient, co_occurrence = (
            point.new_zeros(probes, classes, size) for size in (kernel.examples.x.shape[-1], 1, classes)
        )
        for images, x in kernel.examples.chunks():
            log_probs = kernel.logits(x).log_softmax(1).unflatten(2, (-1, self.positions))
            target = self.one_hot[:, images]
            losses[:, images] = -(log_probs.sum(3) * target).sum(1)
            probs = log_probs.exp_()
            weighted = probs * share[images, None]
            co_occurrence.baddbmm_(weighted.flatten(2), probs.flatten(2).mT)
            error = weighted.sub_((target * share[images])[..., None])
            gradient += kernel.gradient(error, images)
            bias_gradient += error.sum((2, 3))[..., None]

        penalty = l2[:, None, None] * self.is_weight
        value = losses.double() @ share.double() + (penalty * point.square()).sum((1, 2)) / 2
        # The Hessian is close to (class curvature) ⊗ (feature covariance) + penalty.
        curvatures, axes = torch.linalg.eigh(co_occurrence.sum(2).diag_embed() - co_occurrence)
        curvatures[:, 0] = curvatures[:, -1]  # the flat axis, which shifts all logits alike
        diagonal = curvatures.clamp_min(1e-6)[..., None] * self.variances + penalty
        return Slope(
            value=value,
            gradient=torch.cat([kernel.on_axes(gradient), bias_gradient], 2) + penalty * point,
            precondition=lambda vector: axes @ (axes.mT @ vector / diagonal),
        )


class _Kernel:
    """A chunk's two products, in float32."""

    def __init__(self, objective: LogisticObjective, weight: Tensor, bias: Tensor) -> None:
        self.objective, self.examples, self.weight, self.bias = objective, objective.examples, weight, bias

    def logits(self, x: Tensor) -> Float[Tensor, "probes classes rows"]:
        self.x = x.to(torch.float32, copy=True).sub_(self.objective.mean)
        return torch.baddbmm(self.bias, self.weight, self.x.mT)

    def gradient(self, error: Float[Tensor, "probes classes images positions"], images: slice) -> Tensor:
        return error.flatten(2) @ self.x

    def on_axes(self, gradient: Tensor) -> Tensor:
        return gradient @ self.objective.basis


class _ProjectedKernel(_Kernel):
    """For few rows, where changing the basis at every pass would cost more than the pass."""

    def __init__(self, objective: LogisticObjective, weight: Tensor, bias: Tensor) -> None:
        super().__init__(objective, weight.contiguous(), bias)
        self.examples = objective.projected

    def logits(self, x: Tensor) -> Tensor:
        self.x = x
        return torch.baddbmm(self.bias, self.weight, x.mT)

    def on_axes(self, gradient: Tensor) -> Tensor:
        return gradient


class _HalfKernel(_Kernel):
    """The same straight from bfloat16 states, with everything large kept out of the rounded products."""

    def __init__(self, objective: LogisticObjective, weight: Tensor, bias: Tensor) -> None:
        coarse = weight.bfloat16()
        parts = torch.cat([coarse, (weight - coarse).bfloat16()], 1)
        offset = -parts.float() @ objective.mean.mT
        self.offset = offset.bfloat16()
        remainder = (offset - self.offset).unflatten(1, (2, -1)).sum(1)
        super().__init__(objective, parts, bias + remainder)

    def logits(self, x: Tensor) -> Tensor:
        self.x = x
        coarse, fine = torch.baddbmm(self.offset, self.weight, x.mT).float().chunk(2, 1)
        return coarse + fine + self.bias

    def gradient(self, error: Tensor, images: slice) -> Tensor:
        # An image's rows share a label and so most of their error. That part meets exact image means.
        image_means = self.objective.image_means[:, images]
        varying = (error - error.mean(3, keepdim=True)).bfloat16()
        within = (varying.flatten(2) @ self.x).float() - varying.float().sum(3) @ image_means
        return within + error.sum(3) @ (image_means - self.objective.mean)


def _moments(examples: Examples) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's mean, and the mean and standard deviation over all rows."""
    probes, images, positions, width = examples.x.shape
    origin = examples.x[:, :1, 0].to(examples.device).float()  # a constant feature becomes exactly zero
    sums, squares = origin.new_empty(probes, images, width), torch.zeros_like(origin, dtype=torch.float64)
    for rows, x in examples.chunks():
        shifted = x.to(torch.float32, copy=True).sub_(origin)
        sums[:, rows] = shifted.unflatten(1, (-1, positions)).sum(2)
        squares += shifted.square_().sum(1, keepdim=True)
    image_means = sums / positions
    mean = image_means.mean(1, keepdim=True)
    variance = squares / (images * positions) - mean.double().square()
    return image_means + origin, mean + origin, variance.clamp_min(0).sqrt().float()


def _principal_axes(examples: Examples, mean: Tensor, inverse_deviation: Tensor) -> tuple[Tensor, Tensor]:
    """Orthonormal axes that span the standardised rows, and the variance along each.

    They only steer the solver, so a sample of the rows is enough; the optimum does not depend on it.
    """
    _, images, positions, width = examples.x.shape
    rows = torch.randperm(images * positions, generator=torch.Generator().manual_seed(0))
    rows = rows[: COVARIANCE_ROWS_PER_FEATURE * width].sort().values

    def standardised(rows: Tensor) -> Tensor:
        sample = examples.rows(rows)
        return sample.sub_(mean).mul_(inverse_deviation)

    span = None
    if len(rows) < width:
        span, triangle = torch.linalg.qr(standardised(rows).mT)
        scatter = triangle @ triangle.mT
    else:
        scatter = sum(part.mT @ part for part in map(standardised, rows.split(2048)))
    variances, axes = torch.linalg.eigh(scatter / len(rows))
    return variances.clamp_min(0), axes if span is None else span @ axes
