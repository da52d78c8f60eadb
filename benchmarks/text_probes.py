"""All text probes of a job, one for each layer and token, each with its penalty search, at equal loss."""

from collections.abc import Iterator
from functools import partial

import torch

import diagram_probe as dp

from .bench import Bench
from .equal_loss import PENALTIES, Problem, agreement, held_out_images, peer_features
from .measuring import Result, timed
from .peer_probes import fit_many


def measure(bench: Bench) -> Iterator[Result]:
    states, y = bench.training_states["lm_text"], bench.training_states["y"]
    layers, images, tokens, width = states.shape
    fit = partial(dp.fit_probe, y=y, per_position=True)
    fit(states[0])
    probes, ours = timed(lambda: [fit(x) for x in states])

    problems = [
        Problem(x[:, token, None], y, probe, token)
        for x, probe in zip(states, probes, strict=True)
        for token in range(tokens)
    ]
    processes = torch.get_num_threads()
    fit_peers = partial(fit_many, y=y.numpy(), held_out=held_out_images(y), penalties=PENALTIES, processes=processes)
    fit_peers([(peer_features(problem.x), problem.goal) for problem in problems[: 2 * processes]])  # starts them
    peers, seconds = timed(partial(fit_peers, [(peer_features(problem.x), problem.goal) for problem in problems]))
    yield Result(
        name="All text probes of a job, at equal loss",
        ours=ours,
        peer=seconds,
        notes=(
            f"{layers} layers × {tokens} tokens, each on {images} images × {width}, {int(y.max()) + 1} classes",
            f"{len(PENALTIES)} penalties on one validation split, then a fit on all images; scikit-learn "
            f"with n_jobs={processes}",
        ),
        checks=agreement(problems, peers),
    )
