"""One probe on every patch of a vision layer, at equal loss: with a fixed penalty, and with the penalty search."""

from collections.abc import Iterator, Sequence
from functools import partial

import diagram_probe as dp

from . import peer_probes
from .bench import Bench
from .equal_loss import GAP, PENALTIES, Problem, agreement, held_out_images, peer_features
from .measuring import Result, timed

TOLERANCES = (1e-3, 3e-4, 1e-4, 3e-5, 1e-5)


def measure(bench: Bench) -> Iterator[Result]:
    x, y, l2 = bench.training_states["vision"], bench.training_states["y"], bench.settings.l2

    def against_peer(name: str, ours: float, problem: Problem, penalties: Sequence[float], note: str) -> Result:
        fit = partial(peer_probes.fit, peer_features(x), y.numpy(), held_out_images(y), penalties, problem.goal)
        peer, seconds = timed(fit)
        size = (
            f"{x.shape[0] * x.shape[1]:,} patches × {x.shape[2]}, {int(y.max()) + 1} classes, loss {problem.loss:.5f}"
        )
        notes = size, note, f"scikit-learn's final fit took {peer.classifier.n_iter_[0]} iterations"
        return Result(name=name, ours=ours, peer=seconds, notes=notes, checks=agreement([problem], [peer]))

    problem = Problem(x, y, dp.fit_probe(x, y, l2=l2))
    _, default = timed(partial(dp.fit_probe, x, y, l2=l2))
    for tolerance in TOLERANCES:
        probe, ours = timed(partial(dp.fit_probe, x, y, l2=l2, tolerance=tolerance))
        if problem.evaluate(probe)[0] <= problem.goal.loss:
            break
    note = f"l2={l2:g}; both stop within {GAP:.2%} (ours at tolerance={tolerance:g}; its default takes {default:.2f} s)"
    yield against_peer("Image probe, at equal loss", ours, problem, [l2], note)

    probe, ours = timed(partial(dp.fit_probe, x, y))
    note = f"{len(PENALTIES)} penalties on one validation split, then l2={float(probe.l2):g} on all images"
    yield against_peer("Image probe, with its penalty search", ours, Problem(x, y, probe), PENALTIES, note)
