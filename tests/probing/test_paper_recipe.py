import optuna
import pytest
import torch

from diagram_probe.probing.probe import Examples
from diagram_probe.probing.recipes import PaperRecipe
from diagram_probe.probing.solvers import adamw


def data(positions=3):
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(90) % 3
    x = torch.randn(90, positions, 10, generator=generator)
    return x + 0.7 * torch.randn(3, positions, 10, generator=generator)[y], y


def stock_training(x, y, held_out, batch_size, rate, epochs, seed):
    """nn.Linear and torch's AdamW, on the same shuffles."""
    generator = torch.Generator().manual_seed(seed)
    start = (2 * torch.rand(3, 11, generator=generator) - 1) / 10**0.5
    layer = torch.nn.Linear(10, 3)
    layer.load_state_dict({"weight": start[:, :-1], "bias": start[:, -1]})
    optimiser = torch.optim.AdamW(layer.parameters(), lr=rate)
    rows, labels = x[~held_out].flatten(0, 1), y[~held_out].repeat_interleave(x.shape[1])
    history = []
    for _ in range(epochs):
        for batch in torch.randperm(len(rows), generator=generator).split(batch_size):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(layer(rows[batch]), labels[batch]).backward()
            optimiser.step()
        accuracy = (layer(x[held_out]).argmax(-1) == y[held_out, None]).float().mean().item()
        history.append((torch.cat([layer.weight, layer.bias[:, None]], 1).detach(), accuracy))
    return max(history, key=lambda entry: entry[1])


@pytest.mark.parametrize("per_position", [False, True])
def test_training_equals_torch_adamw_at_its_best_epoch(per_position):
    x, y = data()
    examples = Examples.of(x, y, per_position=per_position)
    held_out, rates = examples.held_out(0), torch.tensor([1e-2, 3e-3, 1e-3][: len(examples.x)])
    found, accuracies = adamw.train(examples, held_out, 20, rates, epochs=25, seed=4)
    for probe, states in enumerate(examples.x):
        expected, accuracy = stock_training(states, y, held_out, 20, float(rates[probe]), 25, 4)
        torch.testing.assert_close(found[probe], expected, atol=1e-5, rtol=1e-4)
        assert accuracies[probe] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("per_position", "sizes"), [(True, [10, 20, 40, 80, 160]), (False, [1000, 2000, 4000, 8000, 16000])]
)
def test_the_search_is_a_plain_seeded_optuna_study(per_position, sizes):
    x, y = data(2)
    # Past ten trials, TPE stops drawing at random and each probe's study goes its own way.
    probe = PaperRecipe("paper", epochs=2, trials=13).fit(x, y, per_position=per_position, seed=1, device="cpu")
    examples = Examples.of(x, y, per_position=per_position)
    for number, states in enumerate(examples.x):

        def objective(trial, states=states):
            size = trial.suggest_categorical("batch_size", sizes)
            rate = trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True)
            weights, accuracy = stock_training(states, y, examples.held_out(1), size, rate, 2, 1 + trial.number)
            trial.set_user_attr("weights", weights)
            return accuracy

        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=1))
        study.optimize(objective, n_trials=13)
        expected = study.best_trial.user_attrs["weights"][:, :-1]
        torch.testing.assert_close(probe.weight[number], expected, atol=1e-5, rtol=1e-4)
