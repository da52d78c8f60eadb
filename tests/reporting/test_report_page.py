import re

import instrument_results as made
import pytest
from synthetic_results import combine, make_job, no_results

from diagram_probe.reporting.chapters.contents import all_chapters, export_only
from diagram_probe.reporting.exhibits import ShownTable
from diagram_probe.reporting.outputs.page import Report
from diagram_probe.reporting.results.groups import split_groups

JOB = make_job(sizes={"vision": (3, 4), "lm_text": (3, None)}, baselines=["shuffled"])


def exhibits(results):
    groups = split_groups(results)
    return [*(found for chapter in all_chapters(results, groups) for found in chapter.exhibits), *export_only(groups)]


def kinds(results):
    return {found.name.split("-smolvlm")[0] for found in exhibits(results)}


@pytest.mark.parametrize(
    ("frame", "gone"),
    [
        ("layers", {"overview", "verdicts", "layers", "baselines"}),
        ("baselines", {"baselines"}),
        ("positions", {"patches-vision", "tokens-lm_text", "tokens-lm_text-table"}),
        ("answers", {"confusion", "confusion-counts", "raw-answers"}),
        ("examples", {"examples"}),
    ],
)
def test_an_empty_frame_removes_only_its_own_part(frame, gone):
    assert kinds(JOB) - kinds(JOB.replace(**{frame: getattr(no_results(), frame)})) == gone


def test_a_page_with_little_to_show_says_so():
    assert "No finished jobs." in Report(no_results()).page()
    page = Report(no_results().replace(jobs=JOB.jobs, answers=JOB.answers)).page()
    assert re.findall('<section class="chapter" id="(.*?)"', page) == ["answers", "jobs"]


def test_categorical_columns_give_the_same_tables():
    text = {"job", "component", "token", "region", "condition", "label"}
    frames = JOB.frames
    frames = {name: f.astype(dict.fromkeys(text & set(f), "category")) for name, f in frames.items()}
    for found, expected in zip(exhibits(JOB.replace(**frames)), exhibits(JOB), strict=True):
        assert not isinstance(found, ShownTable) or found.cells.equals(expected.cells)


def test_names_are_unique_and_safe_as_file_names():
    jobs = [make_job(aspect, model=model, sizes={}) for model in ("a/b", "A b") for aspect in ("../x", "x")]
    names = [found.name for found in exhibits(combine(*jobs))]
    assert len(set(names)) == len(names) and all(re.fullmatch(r"[a-z][a-z0-9_-]+", name) for name in names)


@pytest.mark.parametrize("said", [True, False])
def test_captions_speak_of_the_absent_class_only_if_the_probe_has_it(said):
    job = make_job(layout="random", conditions=())
    job.positions["absent_rate"] *= said
    captions = [e.caption for e in exhibits(job) if e.name.startswith("regions-vision-smolvlm")]
    assert ["⊥" in caption for caption in captions] == [said]


def test_a_probe_that_does_not_apply_says_so_first():
    reasons = {"lm_text": "it reads no text", "vision": "no pair of nodes"}
    parts = [made.not_applicable("ladder", note, rung="structural", component=c) for c, note in reasons.items()]
    first = exhibits(made.results(made.job(*parts, made.answers(0.6), config={"probe.name": "structural"})))[0]
    assert first.cells.to_numpy().tolist() == [["smolvlm", "Edge direction", "probe=structural", "no pair of nodes"]]
