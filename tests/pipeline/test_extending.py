"""A stage, a baseline and a probe from outside the package: the files of `examples/`."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from job_helpers import launch
from PIL import ImageFilter, ImageOps

import diagram_probe as dp
from diagram_probe.models.vlm import Vlm
from diagram_probe.pipeline.session.session import Session

sys.path.append(str(Path(__file__).parents[1] / "tracking"))
from wandb_helpers import offline_runs

ROOT = Path(__file__).parents[2]
STAGE = "stages=[mirrored]"


@pytest.fixture
def mine(tmp_path):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "mine")
    # A random model names no label, so the order of its two texts stands in for a measure.
    edit(
        folder,
        "dp.parse_answer(test.job.aspect, texts[0]) == dp.parse_answer(test.job.aspect, texts[1])",
        "texts[0] < texts[1]",
    )
    return folder


def edit(folder, old, new, file="stage/mirrored.py"):
    text = (folder / file).read_text()
    assert old in text
    (folder / file).write_text(text.replace(old, new))


@pytest.fixture
def asked(monkeypatch):
    """Grows by one for each image that the stage asks about."""
    calls, answer = [], Vlm.answer
    monkeypatch.setattr(Vlm, "answer", lambda *args, **options: calls.append(1) or answer(*args, **options))
    return calls


def test_the_stage_is_computed_pooled_and_shown_in_the_report_and_wandb(small_job, tiny, tmp_path, mine):
    settings = small_job(tmp_path / "results", "stages=[mirrored,report,export]", "seed=0,1", "wandb.mode=offline")
    results = dp.run(settings, config_dir=mine)
    model, aspect = dp.load_model(tiny("smolvlm"), dtype="float32"), dp.make_aspect("edge_style")
    message = f"{aspect.question}\nChoose from the choices: solid, dashed."
    solid = [s.image for s in dp.make_dataset("edge_style", split="test", per_class=6, layouts=2, size=64)][::2]
    texts = [model.answer(images, message, max_new_tokens=8) for images in (solid, list(map(ImageOps.mirror, solid)))]
    assert 0 < results.mirrored["same"][0] == np.less(*texts).mean() < 1

    pooled = results.pooled("mirrored").set_index("label")
    assert pooled["same"].to_dict() == pytest.approx(results.mirrored.groupby("label")["same"].mean().to_dict())
    assert pooled[["images", "seeds"]].to_numpy().tolist() == [[24, 2]] * 2
    page = (tmp_path / "results/report.html").read_text()
    assert "stays the same in a mirror" in page and f"{pooled['same']['solid']:.3f} <small>[" in page
    assert list(tmp_path.glob("results/export/tables/table-mirrored-*.csv"))
    logged = json.loads(offline_runs(tmp_path)[0].file("tables/mirrored").read_text())
    assert [row[1] for row in logged["data"]] == results.mirrored["same"][:2].tolist()

    shutil.rmtree(mine)
    assert dp.load_results(tmp_path / "results").mirrored.shape == results.mirrored.shape


def test_it_is_resumed_and_cached_and_its_setting_makes_a_new_job(small_job, tmp_path, mine, asked, monkeypatch):
    def stopping(*args, **options):
        if len(asked) == 15:
            raise KeyboardInterrupt
        return answer(*args, **options)

    def run(*settings):
        return dp.run(small_job(tmp_path, STAGE, *settings), config_dir=mine)

    answer = Vlm.answer
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Vlm, "answer", stopping)
        run()
    first = run()
    assert len(asked) == 15 + 12  # the first test set was kept
    with monkeypatch.context() as patch:
        patch.setattr(Session, "__init__", lambda *args, **options: pytest.fail("the model was loaded"))
        assert run("mirrored.upside_down=false").mirrored.equals(first.mirrored)
    assert run("mirrored.upside_down=true").jobs["mirrored.upside_down"].item() and len(asked) == 27 + 24
    assert len(dp.load_results(tmp_path).jobs) == 2


def test_it_joins_a_job_and_an_edit_replaces_its_table_and_is_never_pooled(small_job, tmp_path, mine, capsys):
    dp.run(small_job(tmp_path, "stages=[vqa]", "seed=0,1,2"))
    dp.run(small_job(tmp_path, STAGE, "seed=0,1"), config_dir=mine)
    results = dp.load_results(tmp_path)
    assert results.jobs.sort_values("seed")["stages"].tolist() == ["vqa,mirrored", "vqa,mirrored", "vqa"]
    assert results.groups.nunique() == 1
    edit(mine, "texts[0] < texts[1]", "False")
    dp.run(small_job(tmp_path, STAGE), config_dir=mine)
    results = dp.load_results(tmp_path)
    assert len(results.jobs) == 3 and not results.mirrored.query("seed == 0")["same"].any()
    assert set(results.pooled("mirrored")["seeds"]) == {1}
    assert "different versions of mirrored" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("@dataclass\n", "", "put @dataclass above class Mirrored"),
        ('name = "mirrored"', 'name = "twins"', "'twins' is taken"),
        ('name = "mirrored"', 'name = "seed"', "'seed' is taken"),
        ('name="mirrored"', 'name="layers"', "'layers' is taken"),
        ("(MIRRORED,)", "MIRRORED", "must be a tuple"),
        ('score="same"', 'score="sane"', "sane"),
        ("import numpy as np", "import nunpy as np", "nunpy"),
        ("tables = ", 'needs = ("vqo",)\n    tables = ', "vqo"),
        ('"images": len(own)', '"count": len(own)', "does not declare the columns ['count']"),
        ('score="same",', 'score="same",\n    counts=(),', "say how seeds pool the whole numbers ['images']"),
        ("tables = ", "needs_model = False\n    tables = ", "needs_model = True"),
        ('keys=("label",)', "keys=()", "do not tell its rows apart"),
        ('{"mirrored": pd.DataFrame(rows)}', "pd.DataFrame(rows)", "must return a dict"),
    ],
)
def test_a_mistake_in_the_stage_is_named(small_job, tmp_path, mine, old, new, named):
    edit(mine, old, new)
    with pytest.raises((dp.UsageError, RuntimeError)) as raised:
        dp.run(small_job(tmp_path, STAGE, "data.per_class=2", "data.layouts=1"), config_dir=mine)
    assert named in str(raised.value)


def test_its_settings_are_typed_and_in_the_help(tmp_path, mine):
    for setting in ("mirrored.upside_down=sideways", "mirrored.sideways=true", "+mirrored.sideways=true"):
        with pytest.raises(dp.UsageError, match="sideways"):
            dp.run([STAGE, setting], config_dir=mine)
    assert "upside_down: false" in launch("--config-dir", mine, "--cfg", "job", cwd=tmp_path).stdout


def test_a_baseline_takes_one_file(small_job, tiny, tmp_path, mine):
    settings = "baselines=[blurred]", "blurred.radius=0.05", "component=vision", "stages=[probe,report]", "probe.l2=1"
    results = dp.run(small_job(tmp_path, *settings, "probe._target_=eager_recipe.EagerRecipe"), config_dir=mine)
    model = dp.load_model(tiny("smolvlm"), dtype="float32")

    def states(**options):
        data = dp.make_dataset("edge_style", per_class=6, size=64, **options)
        images = [sample.image.filter(ImageFilter.GaussianBlur(3.2)) for sample in data]
        return model.hidden_states(images, "Q")["vision"][2], [["solid", "dashed", None].index(s.label) for s in data]

    (train, y), (test, labels) = states(), states(split="test", layouts=1)
    right = dp.fit_probe(train, y, l2=1).logits(test)[..., :2].argmax(-1).flatten(1).numpy() == np.c_[labels]
    found = results.baseline_positions.query("baseline == 'blurred' and layer == 2 and subset == 0")
    np.testing.assert_allclose(found["paper_accuracy"], right.mean(0))
    assert results.jobs["baselines"].item() == "blurred" and ">blurred<" in (tmp_path / "report.html").read_text()


def test_a_baselines_setting_is_in_the_key_even_if_its_states_are_no_dataclass(small_job, tmp_path, mine):
    file = "baseline/blurred.py"
    edit(mine, "@dataclass(frozen=True)\n", "", file)
    edit(mine, "    radius: float\n", "    def __init__(self, radius):\n        self.radius = radius\n", file)
    settings = "baselines=[blurred]", "blurred.radius=0.01,0.2", "component=vision", "stages=[probe]", "data.layouts=1"
    dp.run(small_job(tmp_path, *settings, "paper_measures=false"), config_dir=mine)
    assert len(list(tmp_path.glob("probes/*"))) == 3


def test_a_probe_takes_one_file_and_its_yaml(small_job, tmp_path, mine):
    results = dp.run(small_job(tmp_path, "probe=class_means", "stages=[probe,report]"), config_dir=mine)
    assert len(results.layers) == 15 and set(results.ladder["rung"]) == {"class_means"}
    assert results.layers["max_acc"].nunique() > 1


@pytest.mark.parametrize(
    "file", ["stage/mirrored.py", "baseline/blurred.py", "class_means.py", "probe/class_means.yaml"]
)
def test_the_architecture_page_shows_the_example_as_it_is(file):
    assert (ROOT / "examples" / file).read_text() in (ROOT / "docs/architecture.md").read_text()
