"""Clean, patched and control answers on our side, with each image's target region as the targets."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from diagram_probe.data_gen import REGIONS, Dataset
from diagram_probe.interventions import controls
from diagram_probe.interventions.controls import Masks
from diagram_probe.interventions.mean_patching import mean_patch
from diagram_probe.models.answers.answering import Replies
from diagram_probe.models.answers.wordings import Choices
from diagram_probe.models.prompts import Prompt
from diagram_probe.models.vlm import Vlm

Conditions = dict[str, tuple[Masks, Masks] | None]
"""For each, the patches to replace and the targets. None replaces nothing."""


def region_conditions(model: Vlm, data: Dataset) -> Conditions:
    grid, rng = model.grid("vision"), np.random.default_rng(0)
    regions = np.stack([sample.regions(grid.rows, grid.cols).ravel() for sample in data])
    targets = np.stack([regions == REGIONS.index("target_node")] * len(model.adapter.stream_layers()))
    ink = controls.ink_shares([sample.image for sample in data], grid.rows, grid.cols)
    return {
        "clean": None,
        "patched": (targets, targets),
        "control": (controls.matched_control(targets, ink, rng), targets),
        "paper_control": (controls.paper_control(targets, rng), targets),
    }


def answer_all(
    model: Vlm,
    streams: Sequence[Tensor],
    prompt: Prompt,
    conditions: Conditions,
    *,
    choices: Choices,
    max_new_tokens: int,
) -> dict[str, Replies]:
    """From the projector's inputs, as a job does."""

    def read(masks: tuple[Masks, Masks] | None, rows: slice) -> list[Tensor]:
        batch = [patches[rows].to(model.adapter.network.device) for patches in streams]
        if masks is None:
            return batch
        replaced, targets = (torch.from_numpy(mask[:, rows]) for mask in masks)
        return [mean_patch(*stream) for stream in zip(batch, replaced, targets, strict=True)]

    def answer(masks: tuple[Masks, Masks] | None) -> Replies:
        batches = model.replies(
            partial(read, masks), len(streams[0]), prompt, choices=choices, max_new_tokens=max_new_tokens
        )
        parts = [replies for _, replies in batches]
        return Replies(
            [text for part in parts for text in part.texts],
            torch.cat([part.log_probs for part in parts]),
            [lead_in for part in parts for lead_in in part.lead_ins],
        )

    return {condition: answer(masks) for condition, masks in conditions.items()}
