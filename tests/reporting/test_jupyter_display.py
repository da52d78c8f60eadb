"""What Jupyter shows of samples, datasets and results, as IPython asks for it and an HTML parser reads it."""

import base64
import io
from dataclasses import replace
from html.parser import HTMLParser

import instrument_results as made
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import diagram_probe as dp

MARKUP = "\"'><script>1</script><b>$x$ &amp;"


class Shown(HTMLParser):
    def __init__(self, value):
        super().__init__()
        self.tags, self.texts, self.images, self.rows = set(), [], [], []
        self.feed(DisplayFormatter().format(value)[0]["text/html"])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        if tag == "img":
            self.images.append(Image.open(io.BytesIO(base64.b64decode(dict(attributes)["src"].partition(",")[2]))))

    def handle_data(self, text):
        if text.strip():
            self.texts.append(text)
            if self.lasttag in ("th", "td"):
                self.rows[-1].append(text)


def test_a_sample_shows_its_own_pixels_and_label():
    data = dp.make_dataset("edge_style", per_class=1, size=128)
    shown = Shown(data[1])
    assert [image.tobytes() for image in shown.images] == [data[1].image.tobytes()]
    assert shown.texts == [data[1].label]
    assert Shown(data[-1]).texts == ["⊥ (no answer)"]
    assert Shown(replace(data[0], label="None")).texts == ["None"]


def test_a_dataset_shows_its_size_and_its_first_samples_small():
    data = dp.make_dataset("node_color", per_class=1, size=896)
    shown = Shown(data)
    assert shown.texts == ["Dataset of 16 samples. The first 6:", *(sample.label for sample in data[:6])]
    assert [image.width < 300 for image in shown.images] == [True] * 6
    assert Shown(data[:0]).texts == ["Dataset of 0 samples"]


def test_results_show_each_setting_s_verdicts_and_answers_with_seeds_pooled():
    jobs = [made.job(made.probes(peak), made.answers(0.6), seed=seed) for seed, peak in enumerate([0.8, 0.9])]
    other = made.job(made.probes(0.5), made.answers(0.3), config={"render.arrow_scale": 3.0})
    rows = Shown(made.results(*jobs, other)).rows
    pooled, weak = (row for row in rows if row[:2] == ["smolvlm", "Edge direction"])
    assert (pooled[2:4], pooled[6][:10], pooled[7][:6]) == (["arrow_scale=1", "2"], "from layer", "85.0 [")
    assert (weak[2:4], weak[6], weak[7][:6]) == (["arrow_scale=3", "1"], "no", "50.0 [")
    answers = [[cell[:4] for cell in row if "[" in cell] for row in rows if row[0] == "Edge direction"]
    assert ["60.0", "65.0"] in answers
    assert ["30.0", "35.0"] in answers


def test_a_large_sweep_does_not_flood_the_notebook():
    shown = Shown(made.results(*(made.job(made.answers(0.6), model=f"model{number}") for number in range(8))))
    assert sum(text.startswith("Answer accuracy") for text in shown.texts) <= 6
    assert "The report has the other tables" in shown.texts[-1]


def test_results_without_scores_show_what_they_have():
    assert Shown(dp.Results.of()).texts == ["No finished jobs."]
    audit = Shown(made.results(made.job(made.audit(), model="none")))
    assert "table" not in audit.tags
    assert "audit 1" in audit.texts[-1]


def test_text_stays_text():
    sample = replace(dp.make_dataset("edge_style", per_class=1, size=32)[0], label=MARKUP)
    answers = {"vqa": [row | {"note": MARKUP} for row in made.answers(0.6)["vqa"]]}
    results = made.results(made.job(made.probes(0.8), answers, model=MARKUP, aspect=MARKUP))
    for value in (sample, dp.Dataset([sample]), results):
        shown = Shown(value)
        assert not shown.tags & {"script", "b"}
        assert MARKUP in shown.texts
