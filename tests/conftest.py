import os
from functools import cache
from pathlib import Path

import pytest
import torch
from random_models import save_random_model

import diagram_probe as dp

# Child processes build the tests' own recipes too.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Threads only slow tiny models down."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a family's small random checkpoint."""
    return cache(lambda family: save_random_model(family, tmp_path_factory.mktemp("checkpoints") / family))


@pytest.fixture(scope="session")
def small_job(tiny):
    """Overrides for a quick whole job. Later ones replace earlier ones."""

    def overrides(results_dir, *extra, family="smolvlm"):
        settings = [
            f"model.checkpoint={tiny(family)}",
            f"results_dir={results_dir}",
            "aspect=edge_style",
            "data.per_class=6",
            "data.layouts=2",
            "dtype=float32",
            "device=cpu",
            "prompt.max_new_tokens=3",
            "stages=[probe,vqa,intervene]",
            "audit.min_train=0",
            "audit.min_test=0",
            "wandb.mode=disabled",
            *extra,
        ]
        return list({setting.partition("=")[0]: setting for setting in settings}.values())

    return overrides


@pytest.fixture(scope="session")
def reference(small_job, tmp_path_factory):
    """The results of one undisturbed small job."""
    return dp.run(small_job(tmp_path_factory.mktemp("reference")))
