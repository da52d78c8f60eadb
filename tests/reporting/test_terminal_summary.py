import io

from rich.console import Console
from synthetic_results import audit_only, combine, doubtful, hostile, make_job, no_results, too_small, with_note

from diagram_probe.reporting.outputs.terminal import summary_table


def printed(results):
    console = Console(file=io.StringIO(), width=80, color_system=None)
    console.print(summary_table(results))
    return console.file.getvalue()


def lines(text, word):
    return [" ".join(line.split()) for line in text.splitlines() if word in line]


def test_values_equal_the_frames():
    results = make_job()
    text, vqa = printed(results), results.vqa.set_index("condition")
    assert lines(text, "vision") == ["node_color 12.5 vision 80.0 [73.6, 85.6] 2 from layer 1"]
    assert lines(text, "lm_image") == ["smolvlm 20.0 lm_image 74.4 [68.4, 79.6] 1 from layer 1"]
    scores = [*vqa.loc["clean", ["accuracy", "ci_low", "ci_high"]], *vqa.loc[["patched", "decoy"], "accuracy"]]
    expected = "node_color 12.5 parsed {:.1f} [{:.1f}, {:.1f}] {:.1f} {:.1f}".format(*(100 * x for x in scores))
    assert lines(text, "parsed") == [expected]
    changed = vqa.loc[["patched", "decoy"], "changed"]
    assert lines(text, "used") == ["node_color used {:,.0f} of 4,000 {:,.0f} of 4,000".format(*changed)]


def test_each_verdict_reads_differently_and_long_settings_cut_no_number():
    long = make_job(config={"model.checkpoint": f"/{'x' * 90}"})
    text = printed(combine(long, doubtful(), too_small()))
    assert [line.split("] 2 ")[1] for line in lines(text, "vision")] == ["from layer 1", "no", "not enough data"]
    assert "…" not in text


def test_not_run_differs_from_not_applicable():
    jobs = [make_job(aspect, sizes={}, conditions=c) for aspect, c in [("a", ["clean"]), ("b", ["clean", "patched"])]]
    text = printed(with_note(combine(*jobs), "patched", "every position is a target", applicable=False))
    assert [line.split()[-1] for line in lines(text, "parsed")] == ["–", "N/A"]
    assert "(1) every position is a target" in text


def test_markup_and_escape_codes_stay_text():
    text = printed(hostile("[red]x[/b]\x1b[2J"))
    assert text.count("[red]x[/b]") == 6
    assert "\x1b" not in text


def test_an_audit_shows_its_floor_and_no_jobs_show_nothing():
    assert lines(printed(audit_only()), "in_degree") == ["in_degree 0 20.0 61.0 degrees yes 0"]
    assert not printed(no_results()).strip()


def test_settings_that_most_jobs_share_are_given_once():
    jobs = [make_job(aspect, sizes={}, config={"data.per_class": n}) for aspect, n in [("a", 40), ("b", 40), ("c", 9)]]
    assert lines(printed(combine(*jobs)), "per_class")[-1:] == ["Unless a job says otherwise: data.per_class=40"]
