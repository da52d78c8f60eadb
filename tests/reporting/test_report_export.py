import csv
import io
import re
from dataclasses import replace
from pathlib import PurePosixPath

import matplotlib
import pandas as pd
import pytest
from PIL import Image
from synthetic_results import audit_only, combine, hostile

from diagram_probe.reporting.chapters.contents import all_chapters
from diagram_probe.reporting.draw.saving import print_files
from diagram_probe.reporting.exhibits import ShownTable
from diagram_probe.reporting.export import csv_text, exported_files
from diagram_probe.reporting.outputs.latex import escape, latex_table
from diagram_probe.reporting.results.groups import split_groups

HOSTILE = "=<script>$\\frac$ 5% a_b\n猫"  # as maths, this would not parse


@pytest.fixture(scope="module")
def results():
    job = hostile(HOSTILE, sizes={"lm_text": (3, None)}, conditions=("clean", "control"))
    return combine(job, audit_only().replace(examples=job.examples.iloc[:0]))


@pytest.fixture(scope="module")
def files(results):
    return list(exported_files(results))


def named(files, start, suffix):
    return next(data for path, data in files if path.startswith(start) and path.endswith(suffix))


def test_every_exhibit_has_both_its_files(files):
    paths = [PurePosixPath(path) for path, _ in files]
    suffixes = {}
    for path in paths:
        suffixes.setdefault((str(path.parent), path.stem), []).append(path.suffix)
    assert all(
        found == {"figures": [".pdf", ".png"], "tables": [".csv", ".tex"]}[folder]
        for (folder, _), found in suffixes.items()
    )
    assert {"overview", "verdicts", "confusion", "raw", "audit"} <= {stem.split("-")[0] for _, stem in suffixes}


def test_figures_are_fit_for_print_and_repeat_exactly(results, files):
    pdf, png = (named(files, "figures/overview", suffix) for suffix in ("pdf", "png"))
    assert b"/CIDFontType2" in pdf and b"/Type3" not in pdf
    assert re.search(rb"/MediaBox \[ 0 0 504 ", pdf) and Image.open(io.BytesIO(png)).width == 7 * 300
    plot = next(all_chapters(results, split_groups(results))).exhibits[0]
    with matplotlib.rc_context({"font.family": "serif", "text.usetex": True}):  # a user's own matplotlibrc
        assert print_files(plot) == {"pdf": pdf, "png": png}


def test_every_raw_answer_is_exported_as_text(results, files):
    rows = list(csv.DictReader(io.StringIO(named(files, "tables/raw-answers", "csv").decode(), newline="")))
    assert len(rows) == len(results.answers)
    assert {(row["text"], row["label"]) for row in rows} == {(f"'{HOSTILE}",) * 2}
    for path, data in files:
        if path.endswith("tex"):
            assert not re.search(r"<script>|\\frac|(?<![\\{])%.| a_b", data.decode().partition("\n")[2])


def test_csv_guards_formulas_and_keeps_numbers():
    texts = ["=1+1", "+1", "-2+3", "@x", " =1", "\t1", "a\r=1", "a-b"]
    data = pd.DataFrame({"=head": texts, "number": -0.5, "mixed": [-1, *texts[1:]]})
    head, *rows = csv.reader(io.StringIO(csv_text(data), newline=""))
    assert head[0] == "'=head" and rows[0][1:] == ["-0.5", "-1"]
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:6]), "a\r=1", "a-b"]


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("5% & $1 #a_b {c}", r"5\% \& \$1 \#a\_b \{c\}"),
        ("\\input{x}\n", r"\textbackslash{}input\{x\}\textbackslash{}n"),
        ("<b> ~^", r"\textless{}b\textgreater{} \textasciitilde{}\textasciicircum{}"),
        ("[1] -- é −2 ⊥", r"{[}1] -{}- é $-$2 $\bot$"),
        ("猫", r"{\ifdefined\Umathchar 猫\else (U+732B)\fi}"),
    ],
)
def test_latex_prints_text_as_it_stands(text, latex):
    assert escape(text) == latex


def test_latex_tables_span_their_headings_and_long_ones_break():
    columns = pd.MultiIndex.from_tuples([("", "Model"), ("Peak", "a"), ("Peak", "b")])
    cells = pd.DataFrame([["x", "1.0 [0.5, 2.0]", "N/A"], ["x", "2.0", "–"], ["y", "3.0", "4"]], columns=columns)
    table = ShownTable(name="t", title="T", caption="C", cells=cells, data=cells)
    text = latex_table(table)
    assert r"\begin{tabular}{lrr}" in text and r"\multicolumn{2}{c}{Peak} \\" + "\n" + r"\cmidrule(lr){2-3}" in text
    assert "\n".join([r"x & 1.0 {[}0.5, 2.0] & N/A \\", r" & 2.0 & -- \\", r"\addlinespace y & 3.0 & 4 \\"]) in text
    assert r"\begin{longtable}" in latex_table(replace(table, cells=pd.concat([cells] * 20)))
