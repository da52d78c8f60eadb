"""`fit_probe` beside scikit-learn's LogisticRegression, on real patch states.

Both minimise the same objective on every patch, and each is timed, standardising included, until it is
within 0.05% of the optimum. Run it on an idle machine: `make bench`.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar
from unittest.mock import patch

import numpy as np
import scipy.optimize
import torch
from safetensors.torch import load_file, save_file
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import Tensor

import diagram_probe as dp

GAP = 5e-4
TOLERANCES = (1e-3, 3e-4, 1e-4, 3e-5, 1e-5)

Value = TypeVar("Value")


def timed(work: Callable[[], Value]) -> tuple[Value, float]:
    start = perf_counter()
    return work(), perf_counter() - start


def real_states(per_class: int, layer: int) -> dict[str, Tensor]:
    model = dp.load_model("smolvlm")
    data = dp.make_dataset("node_color", per_class=per_class)
    layers = model.extract([sample.image for sample in data]).layers(model.prompt("?"), ["vision"])
    x = next(found.states for found in layers if found.layer == layer)
    _, y = np.unique([str(sample.label) for sample in data], return_inverse=True)
    return {"x": x, "y": torch.from_numpy(y)}


class Objective:
    """The shared objective in float64, independent of both solvers."""

    def __init__(self, x: Tensor, y: Tensor, l2: float) -> None:
        self.x, self.y, self.l2 = x, y, l2
        self.mean = torch.stack([image.double().mean(0) for image in x]).mean(0)
        self.deviation = torch.stack([(image - self.mean).square().mean(0) for image in x]).mean(0).sqrt()

    def __call__(self, weight: Tensor, bias: Tensor) -> float:
        """`weight` applies to standardised features."""
        raw = weight.double() / self.deviation
        losses = [
            -((image - self.mean) @ raw.T + bias).log_softmax(1)[:, label].mean()
            for image, label in zip(self.x, self.y, strict=True)
        ]
        return float(torch.stack(losses).mean() + self.l2 / 2 * weight.double().square().sum())

    def of_probe(self, probe: Any) -> float:
        return self(probe.weight[0] * self.deviation, probe.bias[0])


def fit_sklearn(rows: np.ndarray, labels: np.ndarray, l2: float, target: float) -> LogisticRegression:
    """L-BFGS in float32, stopped at the first iteration that reaches the target."""

    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= target:
            raise StopIteration

    minimize: Any = scipy.optimize.minimize
    stopping = patch("scipy.optimize.minimize", lambda *args, **kw: minimize(*args, **kw | {"callback": stop}))
    with stopping, warnings.catch_warnings(action="ignore"):
        scaled = StandardScaler(copy=False).fit_transform(rows)
        return LogisticRegression(C=1 / (l2 * len(rows)), tol=0, max_iter=5000).fit(scaled, labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-class", type=int, default=25)
    parser.add_argument("--layer", type=int, default=9)
    parser.add_argument("--l2", type=float, default=1e-4)
    parser.add_argument("--states", type=Path, help="a .safetensors file to keep the states in between runs")
    args = parser.parse_args()
    if args.states and args.states.exists():
        states = {name: tensor.clone() for name, tensor in load_file(args.states).items()}
    else:
        states = real_states(args.per_class, args.layer)
        if args.states:
            save_file(states, args.states)
    x, y = states["x"], states["y"]
    objective = Objective(x, y, args.l2)
    optimum = objective.of_probe(dp.fit_probe(x.float(), y, l2=args.l2, tolerance=1e-8))
    print(f"{x.shape[0] * x.shape[1]:,} patches × {x.shape[2]}, {x.dtype}, l2={args.l2:g}, optimum {optimum:.5f}")

    def show(name: str, seconds: float, value: float) -> None:
        print(f"{name:<46}{seconds:7.2f} s  {value / optimum - 1:8.4%} above the optimum")

    for tolerance in TOLERANCES:
        probe, ours = timed(partial(dp.fit_probe, x, y, l2=args.l2, tolerance=tolerance))
        if (value := objective.of_probe(probe)) <= optimum * (1 + GAP):
            break
    else:
        raise SystemExit("fit_probe did not come within 0.05% of the optimum")
    show(f"fit_probe, tolerance={tolerance:g}", ours, value)
    probe, default = timed(partial(dp.fit_probe, x, y, l2=args.l2))
    show("fit_probe, default tolerance", default, objective.of_probe(probe))
    probe, search = timed(partial(dp.fit_probe, x, y))
    print(f"{'fit_probe with its penalty search':<46}{search:7.2f} s  chose l2={float(probe.l2):g}")

    rows, labels = x.flatten(0, 1).float().numpy().copy(), y.repeat_interleave(x.shape[1]).numpy()
    peer, theirs = timed(partial(fit_sklearn, rows, labels, args.l2, optimum * (1 + GAP)))
    value = objective(torch.from_numpy(peer.coef_), torch.from_numpy(peer.intercept_))
    show(f"scikit-learn, {peer.n_iter_[0]} iterations", theirs, value)
    print(f"fit_probe is {theirs / ours:.0f}× faster ({theirs / default:.0f}× at its default tolerance)")


if __name__ == "__main__":
    main()
