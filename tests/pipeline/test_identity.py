"""Which settings make a new job, and which stage joins which."""

import pytest
from job_helpers import plan_of

import diagram_probe as dp
from diagram_probe.pipeline.launching.composing import compose

COLORS = "[red,green,yellow,blue,brown,orange,pink,purple]"
MODEL_STAGES = ["probe", "vqa", "intervene", "dose", "twins", "knockout"]
USED_BY = {
    "probe.l2=0.5": {"probe", "intervene", "dose"},
    "paper_measures=false": {"probe", "intervene"},
    "audit.min_train=7": {"probe", "intervene"},
    "trace_dtype=bfloat16": {"twins", "knockout"},
    "twins.pairs=7": {"twins"},
    "twins.min_difference=0.5": {"twins"},
    "knockout.window=2": {"knockout"},
    "dose.shares=[0.1]": {"dose"},
    "data.test_share=0.5": set(),
    "prompt.max_new_tokens=9": set(MODEL_STAGES),
}


@pytest.fixture
def job_id(small_job, tmp_path):
    return lambda *settings: plan_of(small_job(tmp_path, *settings)).id


@pytest.mark.parametrize("setting", USED_BY)
def test_a_setting_makes_a_new_job_only_for_the_stages_that_use_it(job_id, setting):
    changed = {s for s in MODEL_STAGES if job_id(f"stages=[{s}]", setting) != job_id(f"stages=[{s}]")}
    assert changed == USED_BY[setting]


def test_a_job_without_a_model_ignores_the_model_and_the_wording(job_id):
    unused = "dtype=bfloat16", "model.image_size=32", "prompt.max_new_tokens=9", "aspect.question=Q", "probe.l2=1"
    assert job_id("stages=[audit]", *unused) == job_id("stages=[audit]") != job_id("stages=[audit]", "diagram.nodes=4")


def test_spelling_out_the_defaults_changes_no_key(small_job, tmp_path):
    def keys(*settings):
        plan = plan_of(small_job(tmp_path, "aspect=node_color", f"stages=[{','.join(MODEL_STAGES)}]", *settings))
        return plan.id, [plan.key(*part) for part in plan.parts()]

    spelt = [
        *("model.image_size=64", "model.family=diagram_probe.models.families.smolvlm.SmolVlm", "diagram.edges=5"),
        *(f"render.palette={COLORS}", f"aspect.labels={COLORS}", "+aspect.choices.red=red", "render.line_scale=1"),
        *("twins.min_difference=0.1", "dose.shares=[0.25,0.004,0.016,0.0625]", "probe=linear"),
    ]
    assert keys(*spelt) == keys() != keys("model.image_size=32")
    assert keys("probe.l2=1") == keys("probe.l2=1.0")


def test_every_key_of_the_images_and_the_prompt_makes_a_new_job(job_id):
    others = {
        "data": {"per_class": 7, "layouts": 3},
        "diagram": {"targets": "[X,Y]", "nodes": 6, "edges": 4, "independent": True},
        "render": {"palette": "[red,green,blue,pink,brown]", "line_scale": 1.2, "arrow_scale": 2},
        "prompt": {"template": "'{question}'", "max_new_tokens": 9, "plain_choices": True, "probe_choices": True},
    }
    config = compose([])
    assert all(set(vars(getattr(config, group))) == set(others[group]) for group in ("diagram", "render", "prompt"))
    settings = [f"{group}.{key}={value}" for group, own in others.items() for key, value in own.items()]
    assert len({job_id(), *map(job_id, settings)}) == len(settings) + 1


def test_a_later_stage_joins_the_job_whose_settings_it_was_given(small_job, tmp_path):
    own = "paper_measures=false", "probe.l2=0.5", "component=vision", "knockout.images=2"
    dp.run(small_job(tmp_path, *own, "stages=[probe,knockout]"))
    dp.run(small_job(tmp_path, *own, "stages=[vqa]"))
    assert dp.load_results(tmp_path).jobs["stages"].tolist() == ["audit,probe,vqa,knockout"]


def test_the_stages_of_one_sweep_add_up_in_any_order(small_job, tmp_path):
    dp.run(small_job(tmp_path, "probe.l2=0.5", "component=lm_text", "stages=[vqa],[probe]"))
    results = dp.load_results(tmp_path)
    assert len(results.jobs) == len(results.knows) == 1
