"""Every layer's states of every component, from PIL images, beside batched nnsight."""

from collections.abc import Iterator

import torch

from .bench import Bench
from .measuring import Check, Result, timed


def measure(bench: Bench) -> Iterator[Result]:
    model, peer, question = bench.model, bench.load_peer(), bench.job.aspect.question
    images = [sample.image for sample in bench.test_set]
    model.hidden_states(images[:1], question)
    peer.states(images[:1], question, question)

    found, ours = timed(lambda: model.hidden_states(images, question))
    expected, seconds = timed(lambda: peer.states(images, question, question))
    checks = []
    for name, layers in expected.items():
        errors = [
            (mine.flatten(1, -2).float() - theirs).norm() / theirs.float().norm()
            for mine, theirs in zip(found[name], layers, strict=True)
        ]
        limit = bench.limit(float32=1e-3, bfloat16=0.1)
        checks.append(Check(f"{name}: relative error of the worst layer", float(torch.stack(errors).max()), limit))
    yield Result(
        name="Hidden states per image",
        ours=ours / len(images),
        peer=seconds / len(images),
        notes=(f"{len(images)} images, preprocessing included; nnsight in batches of {peer.batch_size}, no LM head",),
        checks=tuple(checks),
    )
