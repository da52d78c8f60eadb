"""Moving small inputs to where they are used."""

from typing import Any

import torch
from torch import Tensor


def send(values: Any, device: torch.device) -> Tensor:
    """`values` as a tensor on `device`, without the wait for a GPU's queued work that `to` and indexing would add.

    A copy to the CPU does wait, or it could be read before it arrives.
    """
    return torch.as_tensor(values).to(device, non_blocking=device.type != "cpu")
