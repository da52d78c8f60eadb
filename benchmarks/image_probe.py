"""One probe on every patch of a vision layer, with a fixed penalty, at equal loss."""

from collections.abc import Iterator
from functools import partial

import diagram_probe as dp

from . import peer_probes
from .bench import Bench
from .equal_loss import GAP, Problem, agreement, held_out_images, peer_features
from .measuring import Result, timed

TOLERANCES = (1e-3, 3e-4, 1e-4, 3e-5, 1e-5)


def measure(bench: Bench) -> Iterator[Result]:
    x, y, l2 = bench.training_states["vision"], bench.training_states["y"], bench.settings.l2

    problem = Problem(x, y, dp.fit_probe(x, y, l2=l2))
    _, default = timed(partial(dp.fit_probe, x, y, l2=l2))
    for tolerance in TOLERANCES:
        probe, ours = timed(partial(dp.fit_probe, x, y, l2=l2, tolerance=tolerance))
        if problem.evaluate(probe)[0] <= problem.goal.loss:
            break
    peer, seconds = timed(partial(peer_probes.fit, peer_features(x), y.numpy(), held_out_images(y), [l2], problem.goal))
    notes = (
        f"{x.shape[0] * x.shape[1]:,} patches × {x.shape[2]}, {int(y.max()) + 1} classes, loss {problem.loss:.5f}",
        f"l2={l2:g}; both stop within {GAP:.2%} (ours at tolerance={tolerance:g}; its default takes {default:.2f} s)",
        f"scikit-learn took {peer.classifier.n_iter_[0]} iterations",
    )
    checks = agreement([problem], [peer])
    yield Result(name="Image probe, at equal loss", ours=ours, peer=seconds, notes=notes, checks=checks)
