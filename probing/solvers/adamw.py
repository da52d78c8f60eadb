"""The paper's probe recipe (its Table 5): AdamW on raw states, tuned by Optuna."""

import logging
from collections.abc import Iterator, Sequence
from typing import cast

import optuna
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from ...transfer import send
from ..probe import Examples, Probe

IMAGE_BATCH_SIZES = (1000, 2000, 4000, 8000, 16000)
TEXT_BATCH_SIZES = (10, 20, 40, 80, 160)
LEARNING_RATES = (1e-4, 1e-2)
BETAS, EPSILON, WEIGHT_DECAY = (0.9, 0.999), 1e-8, 0.01

Parameters = Float[Tensor, "probes classes width_and_bias"]


def fit_adamw(examples: Examples, batch_sizes: Sequence[int], *, epochs: int, trials: int, seed: int) -> Probe:
    """Each probe has its own study. Probes whose trials drew the same batch size are stepped together."""
    probes, _, _, width = examples.x.shape
    held_out = examples.held_out(seed)
    optuna.logging.set_verbosity(logging.WARNING)
    studies = [
        optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed)) for _ in range(probes)
    ]
    best = torch.zeros(probes, examples.classes, width + 1)
    best_accuracy = [-1.0] * probes
    for number in range(trials):
        asked = [study.ask() for study in studies]
        sizes = [cast(int, trial.suggest_categorical("batch_size", batch_sizes)) for trial in asked]
        rates = torch.tensor([trial.suggest_float("learning_rate", *LEARNING_RATES, log=True) for trial in asked])
        for size in set(sizes):
            group = [probe for probe in range(probes) if sizes[probe] == size]
            part = examples if len(group) == probes else Examples(examples.x[group], examples.y, examples.classes)
            fitted, accuracies = train(part, held_out, size, rates[group], epochs=epochs, seed=seed + number)
            for probe, parameters, accuracy in zip(group, fitted, accuracies.tolist(), strict=True):
                studies[probe].tell(asked[probe], accuracy)
                if accuracy > best_accuracy[probe]:
                    best[probe], best_accuracy[probe] = parameters, accuracy
    return Probe(best[..., :-1], best[..., -1], torch.zeros(probes, width), torch.full((probes,), torch.nan))


def train(
    examples: Examples,
    held_out: Bool[Tensor, " images"],
    batch_size: int,
    rates: Float[Tensor, " probes"],
    *,
    epochs: int,
    seed: int,
) -> tuple[Parameters, Float[Tensor, " probes"]]:
    """Each probe's parameters at its best validation epoch, and its accuracy there."""
    probes, _, positions, width = examples.x.shape
    device = examples.device
    generator = torch.Generator().manual_seed(seed)
    start = (2 * torch.rand(examples.classes, width + 1, generator=generator) - 1) / width**0.5  # as nn.Linear
    parameters = start.to(device).repeat(probes, 1, 1)
    first, second = torch.zeros_like(parameters), torch.zeros_like(parameters)
    rates = rates.to(device)[:, None, None]
    decay = 1 - rates * WEIGHT_DECAY
    one_hot = torch.eye(examples.classes, device=device)[examples.y].T

    def logits_of(rows: Tensor) -> tuple[Tensor, Tensor]:
        x = examples.rows(rows)
        return x, torch.baddbmm(parameters[..., -1:], parameters[..., :-1], x.mT)

    def batches(rows: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """The rows, and their images, each sent at once to where they are used."""
        return zip(send(rows, examples.x.device).split(size), send(rows // positions, device).split(size), strict=True)

    row_is_held_out = held_out.cpu().repeat_interleave(positions)
    training, validation = (mask.nonzero()[:, 0] for mask in (~row_is_held_out, row_is_held_out))
    best, best_hits, steps = parameters.clone(), torch.full((probes,), -1, device=device), 0
    for _ in range(epochs):
        for rows, images in batches(training[torch.randperm(len(training), generator=generator)], batch_size):
            x, logits = logits_of(rows)
            error = (logits.softmax(1) - one_hot[:, images]) / len(rows)
            gradient = torch.cat([error @ x, error.sum(2, keepdim=True)], 2)
            steps += 1
            first.lerp_(gradient, 1 - BETAS[0])
            second.lerp_(gradient.square_(), 1 - BETAS[1])
            spread = (second / (1 - BETAS[1] ** steps)).sqrt_().add_(EPSILON)
            parameters.mul_(decay).addcdiv_(first * rates, spread, value=-1 / (1 - BETAS[0] ** steps))
        hits = torch.zeros_like(best_hits)
        for rows, images in batches(validation, max(IMAGE_BATCH_SIZES) // 4):
            hits += (logits_of(rows)[1].argmax(1) == examples.y[images]).sum(1)
        best = parameters.where((hits > best_hits)[:, None, None], best)
        best_hits = hits.maximum(best_hits)
    return best.cpu(), best_hits.cpu() / len(validation)
