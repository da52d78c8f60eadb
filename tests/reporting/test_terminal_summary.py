import io

from rich.console import Console
from synthetic_results import combine, hostile, make_job, no_results, with_note

from diagram_probe.reporting.terminal import summary_table


def printed(results):
    console = Console(file=io.StringIO(), width=80, color_system=None)
    console.print(summary_table(results))
    return console.file.getvalue()


def line(text, start):
    return next(line.split() for line in text.splitlines() if line.strip().startswith(start))


def test_values_equal_the_frames():
    results = make_job()
    text, vqa = printed(results), results.vqa.set_index("condition").loc[["clean", "patched", "control"]]
    parsed, calibrated = ([f"{100 * x:.1f}" for x in vqa[column]] for column in ("accuracy", "calibrated"))
    assert line(text, "node_color") == ["node_color", "12.5", "80.0", "74.4", "68.8", "parsed", *parsed]
    assert line(text, "smolvlm") == ["smolvlm", "L2", "L1", "L1", "calib.", *calibrated]


def test_long_settings_cut_no_number():
    jobs = [make_job(config={"model.checkpoint": f"/{name * 90}"}) for name in "xy"]
    text = printed(combine(*jobs))
    assert "…" not in text
    assert line(text, "node_color") == line(printed(jobs[0]), "node_color")


def test_not_run_differs_from_not_applicable():
    results = make_job(sizes={"lm_text": (3, None)}, conditions=("clean", "patched"))
    text = printed(with_note(results, "patched", "every position is a target", applicable=False))
    cells = line(text, "node_color")
    assert (cells[2:5], cells[-2:]) == (["–", "–", "80.0"], ["N/A", "–"])
    assert "(1) every position is a target" in text


def test_markup_and_escape_codes_stay_text():
    text = printed(hostile("[red]x[/b]\x1b[2J"))
    assert text.count("[red]x[/b]") == 3
    assert "\x1b" not in text


def test_no_jobs_give_a_table_without_rows():
    assert summary_table(no_results()).row_count == 0
