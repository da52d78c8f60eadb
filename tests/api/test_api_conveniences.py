import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from PIL import Image

import diagram_probe as dp
from diagram_probe.pipeline.launching.composing import compose
from diagram_probe.pipeline.sources import Manifest
from diagram_probe.reporting.text import HEAT_SCALE, NO_DATA_COLOR


def test_a_map_s_cells_and_the_diagram_are_drawn_the_same_way_up():
    sample = dp.make_dataset("node_color", split="test", layout="a_bottom_right", layouts=1, per_class=1)[0]
    values = np.zeros((4, 6))
    values[0, 5], values[3, 0] = 1, np.nan

    def pixels(**options):
        canvas = FigureCanvasAgg(Figure(figsize=(5, 4)))
        ax = dp.plot_map(torch.tensor(values), ax=canvas.figure.add_subplot(), **options)
        canvas.draw()
        left, bottom, right, top = ax.get_window_extent().extents.round().astype(int)
        return np.asarray(canvas.buffer_rgba())[::-1][bottom:top, left:right, :3][::-1]

    plain = pixels()
    side = len(plain)
    corners = [to_hex(plain[y, x] / 255) for y in (10, -10) for x in (10, -10)]
    assert corners == [HEAT_SCALE[0], HEAT_SCALE[100], NO_DATA_COLOR, HEAT_SCALE[0]]
    contours = np.abs(pixels(over=sample).astype(int) - plain).max(2) > 40
    ink = np.asarray(sample.image.convert("L").resize(plain.shape[1::-1], Image.Resampling.BOX)) < 255
    assert contours.sum() > side
    assert ink[contours].mean() > 0.8 > ink[::-1][contours].mean()


def test_a_map_without_axes_gets_its_own_figure():
    figures = [dp.plot_map(pd.DataFrame(np.eye(2))).figure for _ in range(2)]
    assert figures[0] is not figures[1] is pyplot.gcf()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("values", "over", "message"),
    [
        ([0.5], None, r"got \(1,\)"),
        ([[0.5, 62]], None, "got 62"),
        ([[-0.1]], None, "got -0.1"),
        ([[1]], "A", "got str"),
    ],
)
def test_what_is_no_accuracy_map_is_refused(values, over, message):
    with pytest.raises(dp.UsageError, match=message):
        dp.plot_map(values, over=over)


def test_a_manifest_is_split_as_a_job_splits_it(tmp_path):
    for number in range(20):
        Image.new("L", (9, 6), number).save(tmp_path / f"{number}.png")
    manifest = tmp_path / "my.csv"
    manifest.write_text("image,label\n" + "".join(f"{number}.png,{'ab'[number % 2]}\n" for number in range(20)))
    for options, overrides in (({}, []), ({"seed": 3, "test_share": 0.5}, ["seed=3", "data.test_share=0.5"])):
        job = Manifest(compose([f"data.manifest={manifest}", *overrides]))
        assert list(dp.load_manifest(manifest, size=32, **options)) == list(job.train_set(32))
        assert list(dp.load_manifest(manifest, split="test", size=32, **options)) == list(job.evaluation_set(0, 32))


def test_an_aspect_follows_its_overrides_and_parses_its_own_labels():
    aspect = dp.make_aspect(
        "node_color", overrides=["diagram.targets=[X,Y]", "render.palette=[red,blue,teal,gold,pink]"]
    )
    assert aspect.question == "What color is node X?"
    assert dp.parse_answer(aspect, "It is teal.") == "teal"
    assert dp.parse_answer("node_color", "It is teal.") is None
    with pytest.raises(dp.UsageError, match="must be a list"):
        dp.make_aspect("node_color", overrides="diagram.nodes=4")
