"""Aspects from outside the package, through whole jobs."""

import shutil
from pathlib import Path

import pytest

import diagram_probe as dp

EXAMPLES = Path(__file__).parents[2] / "examples"
ASPECT = """
from diagram_probe.data_gen import Aspect, random_graph
from edge_numbers import numbers


class Dense(Aspect):
    def sample(self, label, scene):
        return scene.connect(random_graph(scene.rng, numbers()[label]))
"""


@pytest.mark.parametrize("aspect", ["cycle", "true_node_count"])
def test_an_example_gets_every_stage(small_job, tmp_path, aspect):
    folder = shutil.copytree(EXAMPLES, tmp_path / "mine")
    settings = [f"aspect={aspect}", "data.per_class=3", "data.layouts=1", "stages=[probe,vqa,intervene,twins,report]"]
    results = dp.run(small_job(tmp_path, *settings), config_dir=folder)
    assert all(len(getattr(results, name)) for name in ("audit", "layers", "vqa", "twins"))
    assert aspect in (tmp_path / "report.html").read_text()
    training = dp.make_dataset(aspect, per_class=3, config_dir=folder)
    assert 2 * sum(sample.label is None for sample in training) == len(training)


def test_editing_an_aspect_or_a_module_beside_it_gives_a_new_job_from_the_new_code(tmp_path):
    (tmp_path / "aspect").mkdir()
    (tmp_path / "aspect/dense.yaml").write_text("_target_: dense.Dense\nname: dense\nquestion: Q?\nlabels: [a, b]")

    def run(code, numbers):
        (tmp_path / "dense.py").write_text(code)
        (tmp_path / "edge_numbers.py").write_text(f"def numbers():\n    return {numbers}")
        settings = ["aspect=dense", "stages=[audit]", "audit.min_train=0", "audit.min_test=0", "data.per_class=8"]
        found = dp.run([*settings, f"results_dir={tmp_path}/results", "wandb.mode=disabled"], config_dir=tmp_path)
        return found.jobs["job"].item(), found.audit["floor"].item()

    first = run(ASPECT, {"a": 2, "b": 7})
    helper_edited = run(ASPECT, {"a": 4, "b": 4})
    aspect_edited = run(ASPECT.replace("[label]", "['a']  "), {"a": 2, "b": 7})
    assert run(ASPECT, {"a": 2, "b": 7}) == first
    assert len({first[0], helper_edited[0], aspect_edited[0]}) == 3
    assert (first[1], helper_edited[1], aspect_edited[1]) == (1, 0.5, 0.5)


def test_stimulus_controls_reach_the_job(small_job, tmp_path):
    settings = ["aspect=in_degree", "diagram.nodes=4", "diagram.edges=4", "diagram.targets=[X,Y]", "data.per_class=2"]
    results = dp.run(small_job(tmp_path, *settings, "stages=[vqa]", "render.line_scale=1,2"))
    assert results.jobs["job"].nunique() == 2 and results.examples.groupby("job")["png"].first().nunique() == 2
    assert set(results.jobs["aspect.labels"]) == {"0,1,2,3"}
    assert all("node X" in question for question in results.jobs["aspect.question"])
