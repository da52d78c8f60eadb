"""A user's pictures, through whole jobs."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import diagram_probe as dp
from diagram_probe.pipeline.session import session

COLORS = {"None": "red", "01": "blue"}


def write_manifest(folder, *, boxes=False, group_size=1, counts=(60, 30)):
    """Wide pictures with one square, whose colour is the label."""
    rng, lines = np.random.default_rng(0), ["image,label,group" + ",x0,y0,x1,y1" * boxes]
    for label, count in zip(COLORS, counts, strict=True):
        for number in range(count):
            x, y = 3 * number // 2, rng.integers(0, 50)
            image = Image.new("RGB", (120, 80), "white")
            ImageDraw.Draw(image).rectangle((x, y, x + 29, y + 29), COLORS[label])
            image.save(folder / f"{label}-{number}.png")
            box = f",{x},{y},{x + 30},{y + 30}" * boxes
            lines.append(f"{label}-{number}.png,{label},{label}{number // group_size}{box}")
    (folder / "my set.csv").write_text("\n".join(lines))
    return [f"data.manifest='{folder}/my set.csv'", 'data.question="What color is it?"', "probe=linear"]


def test_pictures_without_boxes(small_job, tmp_path):
    stages = "stages=[probe,vqa,intervene,twins,knockout,dose,report]"
    results = dp.run(small_job(tmp_path, *write_manifest(tmp_path), stages, "baselines=[no_absent,shuffled]"))
    assert set(results.layers["aspect"]) == {"my_set"} and set(results.answers["label"]) == set(COLORS)
    assert set(results.layers["chance"]) == set(results.vqa["chance"]) == {0.5}
    assert results.layers["floor"].min() == 1  # the colour histogram gives it away
    assert results.positions.query("component == 'vision'")["row"].max() == 7
    assert not results.positions["absent_rate"].any() and set(results.baselines["baseline"]) == {"shuffled"}
    assert set(results.vqa["note"].drop([0, 4])) == {"the manifest gives no target boxes"}
    assert "no decoy" in results.vqa["note"][4]
    assert "not diagrams" in results.twins["note"].item() and "fixed layout" in results.dose["note"].item()
    assert set(results.knockout["region"]) == {"whole image"} and set(results.knockout["images"]) == {18}
    assert "What color is it?" in (tmp_path / "report.html").read_text()


def test_with_boxes_scores_and_patching_go_by_region(small_job, tmp_path):
    results = dp.run(small_job(tmp_path, *write_manifest(tmp_path, boxes=True), "component=vision"))
    first = results.positions.query("layer == 0").set_index("region")["accuracy"]
    assert first["target_node"] > 0.85 and first["background"] == pytest.approx(0.5, abs=0.02)
    assert results.vqa.loc[results.vqa["accuracy"].isna(), "condition"].tolist() == ["decoy", "other_question"]
    assert results.vqa["patched_ratio"][1] == pytest.approx(9 / 64, abs=0.02)  # a 16 px box touches 3 × 3 patches


def test_the_images_of_a_group_count_once(small_job, tmp_path):
    results = dp.run(small_job(tmp_path, *write_manifest(tmp_path, group_size=3), "component=lm_text"))
    assert len(results.answers) == 27
    assert set(results.layers["images"]) == {results.vqa["images"][0], results.knows["images"][0]} == {9}


def test_seeds_that_test_the_same_images_are_not_pooled(small_job, tmp_path):
    settings, manifest = write_manifest(tmp_path, counts=(6, 6)), tmp_path / "my set.csv"
    header, *rows = manifest.read_text().splitlines()
    manifest.write_text(
        "\n".join([f"{header},split", *(f"{row},{['train', 'test'][n % 2]}" for n, row in enumerate(rows))])
    )
    assert dp.run(small_job(tmp_path, *settings, "stages=[vqa]", "seed=0,1")).pooled("vqa")["images"].tolist() == [6, 6]


def test_the_audit_does_not_take_near_copies_for_independent_evidence(tmp_path):
    def interval(*, grouped):
        lines = ["image,label,group,split"]
        for chart, copy in np.ndindex(16, 8):
            wide = (chart % 2 == 0) != (chart in (14, 15))  # the shape gives the label, but for two test charts
            Image.new("L", (30, 10) if wide else (10, 30), 8 * chart + copy).save(tmp_path / f"{chart}-{copy}.png")
            lines.append(f"{chart}-{copy}.png,{chart % 2},{chart if grouped else ''},{['train', 'test'][chart // 8]}")
        (tmp_path / "m.csv").write_text("\n".join(lines))
        settings = [f"data.manifest={tmp_path}/m.csv", "data.question=Q", "stages=[audit]", "wandb.mode=disabled"]
        shortcuts = dp.run([*settings, f"results_dir={tmp_path}"]).shortcuts.set_index("feature")
        return tuple(shortcuts.loc["image_shape", ["accuracy", "leaks"]])

    assert (interval(grouped=False), interval(grouped=True)) == ((0.75, True), (0.75, False))


def test_a_changed_image_or_label_is_a_new_job(small_job, tmp_path):
    settings = small_job(tmp_path, *write_manifest(tmp_path, counts=(6, 6)), "stages=[vqa]")
    jobs = [dp.run(settings).jobs["job"].item() for _ in range(2)]
    Image.new("RGB", (9, 9), "red").save(tmp_path / "None-0.png")
    jobs.append(dp.run(settings).jobs["job"].item())
    manifest = tmp_path / "my set.csv"
    manifest.write_text(manifest.read_text().replace("None-1.png,None", "None-1.png,01"))
    jobs.append(dp.run(settings).jobs["job"].item())
    assert jobs[0] == jobs[1] and len(set(jobs)) == 3


def test_every_bad_row_is_listed_before_a_model_loads(small_job, tmp_path, monkeypatch):
    monkeypatch.setattr(session.Session, "__init__", lambda *args, **options: pytest.fail("the model was loaded"))
    settings = write_manifest(tmp_path, counts=(6, 6))
    (tmp_path / "None-1.png").unlink()
    (tmp_path / "01-0.png").write_text("no picture")
    with pytest.raises(ValueError, match=r"(?s)row 3\b.*row 8\b"):
        dp.run(small_job(tmp_path, *settings))
    for half in settings[:2]:
        with pytest.raises(ValueError, match=r"data\.manifest"):
            dp.run(small_job(tmp_path, half))
