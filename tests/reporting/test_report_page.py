import html
import re
from dataclasses import replace

import pytest
from synthetic_results import FULL, REGIONS, TOKENS, combine, make_job, no_results, with_note

from diagram_probe.reporting.report import render_report
from diagram_probe.reporting.results import COLUMNS
from diagram_probe.reporting.style import heat, percent


def part(page, opening, closing="</table>"):
    start = page.index(opening)
    return page[start : page.index(closing, start)]


def table(markup):
    """The text of each row's cells."""
    return [
        [" ".join(html.unescape(re.sub("<.*?>", "", cell, flags=re.S)).split()) for cell in cells]
        for row in re.findall("<tr>(.*?)</tr>", markup, re.S)
        for cells in [re.findall(r"<t[dh]\b.*?>(.*?)</t[dh]>", row, re.S)]
    ]


def numbers(cells):
    return [float(number) / 100 for number in re.findall(r"\d+\.\d", " ".join(cells))]


def shown(values):
    return pytest.approx(list(values), abs=0.000501)


def with_interval(name):
    return [name, f"{name}_ci_low", f"{name}_ci_high"]


@pytest.fixture(scope="module")
def results():
    return make_job(layouts=5)


@pytest.fixture(scope="module")
def page(results):
    return render_report(results)


def test_numbers_keep_their_sign_and_zero_has_none():
    assert [percent(x) for x in (-0.031, -0.0001, None)] == ["−3.1%", "0.0%", "–"]


def test_every_layer_shows_its_own_numbers(results, page):
    rows = table(part(page, '<table class="layers">'))[1:]
    layers = results.layers.set_index(["component", "layer"]).sort_index().loc[["vision", "lm_image", "lm_text"]]
    columns = ["max_acc", "ci_low", "ci_high", "layout_ci_low", "layout_ci_high", "paper_max_acc"]
    for cells, ((_, layer), row) in zip(rows, layers.iterrows(), strict=True):
        assert (cells[1], cells[-1]) == (str(layer), "4,000")
        assert numbers(cells) == shown(row[columns])


def test_curves_are_drawn_at_their_values(results, page):
    figure = part(page, 'class="curve" data-component="vision"', "</figure>")
    layers = results.layers.query("component == 'vision'").sort_values("layer")
    band = [*layers["ci_high"], *layers["ci_low"][::-1]]
    for name, values in {"fair": layers["max_acc"], "paper": layers["paper_max_acc"], "band": band}.items():
        points = re.search(f'class="{name}" points="(.*?)"', figure)[1].split()
        assert [1 - float(point.split(",")[1]) / 100 for point in points] == shown(values)
    assert 'class="chance" d="M0 87.5H100"' in figure


def test_answer_scores_and_effects_equal_the_frame(results, page):
    vqa = results.vqa.set_index("condition").loc[["clean", "patched", "control", "paper_control"]]
    columns = ["accuracy", "ci_low", "ci_high", *with_interval("calibrated")]
    columns += ["forced_choice", "paper_accuracy", "invalid_rate", "patched_ratio"]
    for cells, (_, row) in zip(table(part(page, '<table class="scores">'))[1:], vqa.iterrows(), strict=True):
        assert numbers(cells) == shown(row[columns].dropna())

    effects = {cells[0]: numbers(cells) for cells in table(part(page, '<table class="effects">'))[1:]}
    assert effects == {
        name: shown(vqa.loc[condition, with_interval(column) + with_interval(f"calibrated_{column}")])
        for name, condition, column in [
            ("Clean − patched", "patched", "drop"),
            ("Clean − control", "control", "drop"),
            ("Clean − paper's control", "paper_control", "drop"),
            ("Control − patched", "control", "excess_drop"),
            ("Paper's control − patched", "paper_control", "excess_drop"),
        ]
    }


def test_raw_answers_cover_the_labels_and_stay_with_their_image(page):
    rows = table(part(page, '<table class="raw">'))[1:]
    assert len({cells[2] for cells in rows}) == 8
    for subset, image, label, *answers in rows:
        for condition, answer in zip(("clean", "patched", "control", "paper_control"), answers, strict=True):
            assert answer.startswith(f"{condition} {subset}/{image}:")
            assert ("✓" in answer) == (f": {label}." in answer)


@pytest.mark.parametrize(
    ("layout", "component", "names"),
    [("fixed", "lm_text", TOKENS), ("random", "vision", REGIONS), ("random", "lm_image", REGIONS)],
)
def test_layer_maps_show_the_mean_over_layouts(layout, component, names):
    results = make_job(layout=layout)
    page = render_report(results)
    markup = part(page, f'<table class="heat" data-component="{component}">', "</tbody>")
    means = results.positions.query("component == @component").groupby(["position", "layer"])["accuracy"].mean()
    assert [cells[0] for cells in table(markup)] == [name.strip().replace("_", " ") for name in names]
    assert numbers(re.findall('title="(.*?)"', markup)) == shown(means)
    assert re.findall('background:(.*?)"', markup) == [heat(mean) for mean in means]
    assert ('class="viewer"' in page) == (layout == "fixed")


def test_the_overview_keeps_jobs_apart():
    jobs = [make_job(), make_job(seed=1, signal=0.4)]
    rows = table(part(render_report(combine(*jobs)), '<section id="overview">'))[2:]
    assert [cells[0] for cells in rows] == ["node_color · smolvlmseed=0", "node_color · smolvlmseed=1"]
    assert [cells[2] for cells in rows] == ["80.0% layer 2 [73.6, 85.6]", "40.0% layer 2 [36.8, 42.8]"]
    for cells, job in zip(rows, jobs, strict=True):
        vqa = job.vqa.set_index("condition").loc[["clean", "patched", "control"], ["accuracy", "calibrated"]]
        assert numbers(cells[5:]) == shown(vqa.to_numpy().ravel())


def test_notes_are_shown_whether_or_not_a_row_is_scored():
    results = with_note(make_job(), "control", "too many targets", applicable=False)
    page = render_report(with_note(results, "patched", "N/A in one layout", applicable=True))
    rows = table(part(page, '<table class="scores">'))
    assert rows[3:5] == [["", "N/A in one layout"], ["Control", "N/A: too many targets", "–", ""]]
    assert "Clean − control" not in page
    assert not re.search(r"\bnan\b", re.sub(r'data-\w+=".*?"|src=".*?"', "", page))


@pytest.mark.parametrize(
    ("frame", "gone"),
    [
        ("layers", 'class="curve"'),
        ("positions", 'class="viewer"'),
        ("vqa", 'class="scores"'),
        ("answers", 'class="raw"'),
        ("examples", "data-outline="),
    ],
)
def test_an_empty_frame_removes_only_its_own_part(results, page, frame, gone):
    partial = render_report(replace(results, **{frame: getattr(no_results(), frame)}))
    assert gone in page and gone not in partial
    assert "node_color · smolvlm" in partial


def test_nothing_to_show_is_said(results):
    assert "No finished jobs." in render_report(no_results())
    page = render_report(replace(no_results(), jobs=results.jobs))
    assert "No probes have been scored." in page and "No answers have been scored." in page


def test_categorical_columns_give_the_same_page(results, page):
    text = {"job", "component", "token", "region", "condition", "label"}
    frames = {name: getattr(results, name) for name in COLUMNS}
    frames = {name: f.astype(dict.fromkeys(text & set(f), "category")) for name, f in frames.items()}
    assert render_report(replace(results, **frames)) == page


def test_a_full_size_job_stays_small():
    assert len(render_report(make_job(sizes=FULL, layouts=5, image_size=512)).encode()) < 400_000
