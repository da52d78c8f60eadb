"""Aspects from outside the package, through whole jobs."""

import linecache
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

import diagram_probe as dp
from diagram_probe.pipeline.config.user_code import user_code

EXAMPLES = Path(__file__).parents[2] / "examples"
ASPECT = """
from diagram_probe.data_gen import Aspect
from edge_numbers import numbers


class Dense(Aspect):
    def sample(self, label, scene):
        return scene.connect(scene.random_graph(numbers()[label]))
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


def test_a_module_that_fails_to_import_says_why(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "mine")
    (folder / "has_cycle.py").write_text("import netwrkx")
    with pytest.raises(dp.UsageError, match="No module named 'netwrkx'"):
        dp.make_dataset("cycle", config_dir=folder)


def test_an_edit_after_a_preview_is_drawn_from_the_new_code(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "mine")
    before = dp.make_dataset("cycle", per_class=1, config_dir=folder)[0]
    code = folder / "has_cycle.py"
    code.write_text(code.read_text().replace('"no" if', '"yes" if').replace('else "yes"', 'else "no"'))
    after = dp.make_dataset("cycle", per_class=1, config_dir=folder)[0]
    assert before.label == after.label and before.diagram != after.diagram


def test_a_class_typed_into_a_notebook_is_keyed_by_all_that_it_names(monkeypatch):
    cells = "LIMIT = 3\ndef helper():\n    return LIMIT\nclass Mine:\n    share = 0.5\n    options = {'a': [1]}\n"
    cells += "    @property\n    def size(self):\n        return 7\n"
    cells += "    def label_of(self):\n        return [helper() for _ in 'a']\n"

    def key(text):
        monkeypatch.setitem(sys.modules, "cells", module := ModuleType("cells"))
        monkeypatch.setitem(linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>"))
        exec(compile(text, "<cell>", "exec"), vars(module))
        return str(user_code(module.Mine))

    edits = [("= 3", "= 4"), ("return LIMIT", "return -LIMIT"), ("0.5", "0.7"), ("[1]", "[2]"), ("7", "8")]
    assert key(cells) == key(cells)
    assert len({key(cells), *(key(cells.replace(*edit)) for edit in edits)}) == 6


def test_stimulus_controls_reach_the_job(small_job, tmp_path):
    settings = ["aspect=in_degree", "diagram.nodes=4", "diagram.edges=4", "diagram.targets=[X,Y]", "data.per_class=2"]
    results = dp.run(small_job(tmp_path, *settings, "stages=[vqa]", "render.line_scale=1,2"))
    assert results.jobs["job"].nunique() == 2 and results.examples.groupby("job")["png"].first().nunique() == 2
    assert set(results.jobs["aspect.labels"]) == {"0,1,2,3"}
    assert all("node X" in question for question in results.jobs["aspect.question"])


@pytest.mark.parametrize(
    ("imported", "used", "file"),
    [
        ("from numbers_here import EDGES", "EDGES", "numbers_here.py"),
        (
            "",
            "self.now()\n\n    def now(self):\n        from deep.numbers import EDGES\n        return EDGES",
            "deep/numbers.py",
        ),
        ("from pathlib import Path", "int(Path(__file__).with_name('edges.txt').read_text()[8:])", "edges.txt"),
    ],
    ids=["a constant", "an import inside a method", "a data file"],
)
def test_editing_anything_that_an_aspect_draws_by_gives_a_new_job(tmp_path, imported, used, file):
    for folder in ("aspect", "deep"):
        (tmp_path / folder).mkdir()
    (tmp_path / "aspect/some.yaml").write_text("_target_: some.Some\nname: some\nquestion: Q?\nlabels: [a, b]")
    code = f"{imported}\nfrom diagram_probe.data_gen import Aspect\n\nclass Some(Aspect):\n"
    code += "    def sample(self, label, scene):\n        return scene.connect(scene.random_graph(self.count()))\n\n"
    (tmp_path / "some.py").write_text(f"{code}    def count(self):\n        return {used}\n")

    def run(edges):
        (tmp_path / file).write_text(f"EDGES = {edges}")
        settings = ["aspect=some", "stages=[audit]", "audit.min_train=0", "audit.min_test=0", "data.per_class=2"]
        found = dp.run([*settings, f"results_dir={tmp_path}/results", "wandb.mode=disabled"], config_dir=tmp_path)
        return found.examples["diagram"][0].count("source")

    assert [run(2), run(3), run(2)] == [2, 3, 2]
    assert len(dp.load_results(tmp_path / "results").jobs) == 2
