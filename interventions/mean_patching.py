"""Replacing patches by the mean of those that do not carry the label (the paper's Equations 7–9)."""

from jaxtyping import Bool, Float
from torch import Tensor

from ..transfer import send


def mean_patch(
    patches: Float[Tensor, "images patches width"],
    replaced: Bool[Tensor, "images patches"],
    targets: Bool[Tensor, "images patches"],
) -> Float[Tensor, "images patches width"]:
    """Each image's mean is taken outside `targets`, also when a control replaces other patches."""
    outside = send(~targets, patches.device).float()[:, None]
    mean = outside @ patches.float() / outside.sum(-1, keepdim=True)
    return mean.to(patches.dtype).where(send(replaced, patches.device)[..., None], patches)
