"""Clean, patched and both control answers, beside batched `generate` with a hook at the projector's input.

Both sides start from the same PIL images, prompt and masks, and decode greedily under each of the four conditions.
We also score every choice, which the timed peer does not. The first image's scores are checked afterwards.
"""

from collections.abc import Iterator

import numpy as np

from diagram_probe.models.answers.answering import Replies

from .bench import Bench
from .conditions import answer_all, region_conditions
from .measuring import Check, Result, timed


def measure(bench: Bench) -> Iterator[Result]:
    model, peer, job = bench.model, bench.load_peer(), bench.job
    images, conditions = [sample.image for sample in bench.test_set], region_conditions(model, bench.test_set)
    patches = {name: masks and (masks[0][0], masks[1][0]) for name, masks in conditions.items()}  # the only stream
    choices, length = list(job.aspect.replies.values()), job.config.prompt.max_new_tokens

    def our_answers() -> dict[str, Replies]:
        prompt, streams = model.prompt(job.aspect.question, job.message()), model.projector_inputs(images)
        return answer_all(model, streams, prompt, conditions, choices=choices, max_new_tokens=length)

    model.answer(images[:1], job.message(), max_new_tokens=2)
    peer.answers(images[:1], job.message(), {"clean": None}, 2)
    replies, ours = timed(our_answers)
    texts, seconds = timed(lambda: peer.answers(images, job.message(), patches, length))

    differing = float(np.mean([np.not_equal(replies[name].texts, texts[name]) for name in conditions]))
    checks = [Check("share of answers that differ", differing, bench.limit(float32=0.01, bfloat16=0.15))]
    for name, found in replies.items():
        expected = peer.first_image_log_probs(images[0], job.message(), patches[name], found.lead_ins[0], choices)
        error = (found.log_probs[0] - expected).abs().mean()
        limit = bench.limit(float32=1e-3, bfloat16=0.3)
        checks.append(Check(f"{name}: mean difference in a choice's log-probability", float(error), limit))
    effect = (replies["patched"].log_probs - replies["clean"].log_probs).abs().mean()
    yield Result(
        name="Clean, patched and both control answers",
        ours=ours,
        peer=seconds,
        notes=(
            f"{len(images)} images × 4 conditions from pixels, with one prompt and the same masks (node A's patches)",
            f"we also score {len(choices)} choices; generate runs in batches of {peer.batch_size}",
            f"patching moves a choice's log-probability by {effect:.2f} on average",
        ),
        checks=tuple(checks),
    )
