"""Results with planted signals, for testing what is shown of them."""

import io
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from diagram_probe.reporting.results import COLUMNS, ID_COLUMNS, Results

# Per layout. No node lies at another's mirror image, so swapping rows and columns moves a peak off its node.
PLACES = [(0.81, 0.19), (0.17, 0.42), (0.44, 0.68), (0.82, 0.81), (0.45, 0.14)]
COLORS = ["red", "green", "blue", "yellow", "orange", "purple", "pink", "brown"]
TOKENS = ["What", " color", " is", " node", " A", " node", "?", "<answer>"]
REGIONS = ["target_node", "other_nodes", "target_edge", "other_edges", "background"]
SMALL = {"vision": (4, 16), "lm_image": (3, 8), "lm_text": (3, None)}
FULL = {"vision": (13, 32), "lm_image": (31, 8), "lm_text": (31, None)}
CHANCE = 0.125


def nodes(subset):
    return [
        {"name": name, "color": COLORS[i], "shape": "circle", "x": x, "y": y}
        for i, name in enumerate("ABCDE")
        for x, y in [PLACES[(i + subset) % 5]]
    ]


def cell_of_a(subset, side):
    a = nodes(subset)[0]
    return int(a["y"] * side), int(a["x"] * side)


@cache
def png(subset, size):
    image = Image.new("RGB", (size, size), "white")
    draw = ImageDraw.Draw(image)
    centres = [(node["x"] * size, node["y"] * size) for node in nodes(subset)]
    draw.line(centres, "black", size // 128)
    for node, centre in zip(nodes(subset), centres, strict=True):
        draw.circle(centre, 0.07 * size, node["color"], "black", 2)
        draw.text(centre, node["name"], "white", anchor="mm", font_size=size // 14)
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def strength(layer, depth, signal):
    """The planted accuracy, which peaks at the last layer but one."""
    return signal * (layer / (depth - 2) if layer < depth - 1 else 0.8)


def position_rows(rng, component, layer, subset, side, layout, peak):
    if component == "lm_text":
        where, planted = {"token": TOKENS}, np.eye(len(TOKENS))[4]
    elif layout == "random":
        where, planted = {"region": REGIONS}, np.eye(len(REGIONS))[0]
    else:
        row, col = np.divmod(np.arange(side * side), side)
        a_row, a_col = cell_of_a(subset, side)
        where = {"row": row, "col": col}
        planted = np.exp(-((row - a_row) ** 2 + (col - a_col) ** 2) / (side / 14) ** 2)
    accuracy = rng.binomial(800, np.maximum(0.04, peak * planted)) / 800
    return pd.DataFrame(
        dict(component=component, layer=layer, subset=subset, position=range(len(planted)), **where)
        | {"accuracy": accuracy, "label_accuracy": np.maximum(accuracy, CHANCE)}
        | {"absent_rate": rng.binomial(800, 0.7 * (1 - accuracy)) / 800}
    )


def layer_row(component, layer, peak, layouts):
    across = {"layout_ci_low": peak * 0.85, "layout_ci_high": peak * 1.15} if layouts >= 5 else {}
    return {
        "component": component,
        "layer": layer,
        "max_acc": peak,
        "ci_low": peak * 0.92,
        "ci_high": peak * 1.07,
    } | dict(across, paper_max_acc=peak + 0.06, chance=CHANCE, images=800 * layouts)


def vqa_row(rng, condition):
    """Every score differs, so that one shown in another's place is noticed."""
    row = {"condition": condition, "chance": CHANCE, "images": 4000, "note": ""}
    row |= {name: rng.uniform(0.05, 0.5) for name in ("invalid_rate", "forced_choice", "paper_accuracy")}
    row["patched_ratio"] = np.nan if condition == "clean" else rng.uniform(0.02, 0.2)
    names = ["accuracy", "calibrated"]
    names += ["drop", "calibrated_drop"] * (condition != "clean")
    names += ["excess_drop", "calibrated_excess_drop"] * ("control" in condition)
    for name in names:
        value, prefix = rng.uniform(0.1, 0.6), "" if name == "accuracy" else f"{name}_"
        row |= {name: value, f"{prefix}ci_low": value - 0.03, f"{prefix}ci_high": value + 0.04}
    return row


def make_job(
    aspect="node_color",
    *,
    model="smolvlm",
    layout="fixed",
    seed=0,
    sizes=SMALL,
    layouts=2,
    signal=0.8,
    conditions=("clean", "patched", "control", "paper_control"),
    image_size=128,
    config=None,
):
    rng = np.random.default_rng(seed)
    ids = {
        "job": f"{model}-{aspect}-{layout}-{seed}-{config}",
        "model": model,
        "aspect": aspect,
        "layout": layout,
        "seed": seed,
    }
    settings = {"model.checkpoint": f"org/{model}", "model.image_size": image_size, "revision": f"{model}1"}
    settings |= {"aspect.question": f"What {aspect} is it?", "probe.name": "linear", "dtype": "bfloat16"}
    settings |= {
        "data.per_class": 100,
        "data.layouts": layouts,
        "component": ",".join(sizes),
        "stages": "probe",
    }
    depths = [
        (component, layer, side, strength(layer, depth, signal - 0.07 * number * signal))
        for number, (component, (depth, side)) in enumerate(sizes.items())
        for layer in range(depth)
    ]
    positions = [
        position_rows(rng, component, layer, subset, side, layout, peak)
        for component, layer, side, peak in depths
        for subset in range(layouts)
    ]
    rows = {
        "jobs": [settings | (config or {})],
        "layers": [layer_row(component, layer, peak, layouts) for component, layer, _, peak in depths],
        "positions": pd.concat(positions) if positions else [],
        "vqa": [vqa_row(rng, condition) for condition in conditions],
        "answers": [
            {
                "condition": condition,
                "subset": subset,
                "image": image,
                "label": COLORS[image // 2],
                "parsed": said,
            }
            | {"text": f"{condition} {subset}/{image}: {said}.", "forced_choice": "red", "calibrated": "blue"}
            for condition in conditions
            for subset in range(layouts)
            for image in range(16)
            for said in [[*COLORS, None][rng.integers(9)]]
        ],
        "examples": [
            {"subset": subset, "image": image, "label": "red", "png": png(subset, image_size)}
            | {"diagram": json.dumps({"nodes": nodes(subset), "edges": []})}
            for subset in range(layouts)
            for image in range(2)
        ],
    }
    frames = {}
    for name, data in rows.items():
        frame = pd.DataFrame(data).assign(**ids)
        frames[name] = frame.reindex(columns=list(dict.fromkeys([*ID_COLUMNS, *COLUMNS[name], *frame])))
    frames["positions"] = frames["positions"].astype({"row": "Int16", "col": "Int16", "token": "str", "region": "str"})
    # Nothing may rely on the order of rows.
    return Results.of(**{name: f.sample(frac=1, random_state=0, ignore_index=True) for name, f in frames.items()})


def combine(*jobs):
    return Results.of(**{name: pd.concat([getattr(j, name) for j in jobs], ignore_index=True) for name in COLUMNS})


def no_results():
    return Results.of(**{name: pd.DataFrame(columns=[*ID_COLUMNS, *columns]) for name, columns in COLUMNS.items()})


def with_note(results, condition, note, *, applicable):
    vqa = results.vqa.copy()
    row = vqa["condition"] == condition
    vqa.loc[row, "note"] = note
    if not applicable:
        vqa.loc[row, [c for c in COLUMNS["vqa"] if c not in ("condition", "note", "chance", "images")]] = np.nan
    return replace(results, vqa=vqa)


def doubtful():
    """A job whose best patch beats chance, but whose intervals do not."""
    job = make_job("edge_color", signal=0.2)
    return replace(job, layers=job.layers.assign(ci_low=job.layers["max_acc"] / 2))


def hostile(text):
    """A job with this text wherever a user or a model can put some."""
    job = with_note(make_job(text, model=text, config={"prompt": text}), "control", text, applicable=False)
    return replace(
        job,
        positions=job.positions.replace({"token": {" A": text}}),
        answers=job.answers.assign(text=text, label=text, parsed=text, calibrated=text),
        examples=job.examples.assign(label=text, diagram=job.examples["diagram"].str.replace('"A"', json.dumps(text))),
    )
