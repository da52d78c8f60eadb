"""Results with planted signals, for testing what is shown of them."""

import io
import json
import re
from functools import cache

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

import diagram_probe as dp
from diagram_probe.pipeline.results import Results
from diagram_probe.reporting.results.tables import ID_COLUMNS, METHOD

TABLES = Results.of().tables
COLUMNS = {name: table.columns for name, table in TABLES.items()}
# Per layout. No node lies at another's mirror image, so swapping rows and columns moves a peak off its node.
PLACES = [(0.81, 0.19), (0.17, 0.42), (0.44, 0.68), (0.82, 0.81), (0.45, 0.14)]
COLORS = ["red", "green", "blue", "yellow", "orange", "purple", "pink", "brown"]
TOKENS = ["What", " color", " is", " node", " A", " node", "?", "<answer>"]
REGIONS = ["target_node", "other_nodes", "target_edge", "other_edges", "background"]
SMALL = {"vision": (4, 16), "lm_image": (3, 8), "lm_text": (3, None)}
FULL = {"vision": (13, 32), "lm_image": (31, 8), "lm_text": (31, None)}
CHANCE, FLOOR = 0.125, 0.2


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
        | {"accuracy": accuracy, "label_accuracy": np.maximum(accuracy, CHANCE), "paper_accuracy": accuracy / 2}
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
    } | dict(across, paper_max_acc=peak + 0.06, chance=CHANCE, floor=FLOOR, images=800 * layouts, **judged(peak * 0.92))


def judged(low, floor=FLOOR):
    if low > floor:
        return {"p_value": 0.001, "verdict": "decodable", "failed_test": "", "detectable": 0.23}
    return {"p_value": 0.4, "verdict": "not decodable", "failed_test": "chance", "detectable": 0.23}


def null_rows(layers, series="probe"):
    """Shuffles that score about chance."""
    rng = np.random.default_rng(0)
    return [
        {"series": row.get("baseline", series), "component": row["component"], "layer": row["layer"]}
        | {"statistic": row["max_acc"], "draws": rng.normal(row["chance"], 0.01, 999).astype("float32")}
        | {
            "fewest_train": 100,
            "fewest_test": 100,
            "perfect_z": np.inf,
            "chance_z": 9.0 * (row["verdict"] == "decodable"),
        }
        for row in layers
    ]


BASELINE_SHARES = {"shuffled": 0.1, "pixels": 0.3, "random_weights": 0.45, "no_absent": 1.15}


def baseline_depths(depths, baselines):
    """Each baseline scores its own share of the planted accuracy. Pixels have one layer, and no text."""
    return [
        (name, component, layer, side, BASELINE_SHARES[name] * (1 if name == "pixels" else peak))
        for name in baselines
        for component, layer, side, peak in depths
        if name != "pixels" or (layer == 0 and side)
    ]


def vqa_row(rng, condition):
    """Every score differs, so that one shown in another's place is noticed."""
    row = {"condition": condition, "chance": CHANCE, "images": 4000, "note": ""}
    row |= {name: rng.uniform(0.05, 0.5) for name in ("invalid_rate", "forced_choice", "paper_accuracy")}
    row["patched_ratio"] = np.nan if condition == "clean" else rng.uniform(0.02, 0.2)
    names = ["accuracy", "calibrated"]
    names += ["drop", "calibrated_drop"] * (condition != "clean")
    names += ["excess_drop", "calibrated_excess_drop"] * (condition in ("control", "decoy", "paper_control"))
    row |= {"choice_mass": rng.uniform(0.5, 1), "changed": np.nan if condition == "clean" else rng.integers(4000)}
    if condition == "patched":
        row |= {"verdict": "used", "floor_p": 0.001, "question_p": 0.001, "decoy_p": 0.001}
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
    conditions=("clean", "patched", "control", "decoy", "other_question", "paper_patched", "paper_control"),
    image_size=128,
    config=None,
    baselines=(),
):
    rng = np.random.default_rng(seed)
    ids = {
        "job": f"{model}-{aspect}-{layout}-{seed}-{config}",
        "model": model,
        "aspect": aspect,
        "layout": layout,
        "seed": seed,
        "method": METHOD,
    }
    settings = {"model.checkpoint": f"org/{model}", "model.image_size": image_size, "revision": f"{model}1"}
    settings |= {"aspect.question": f"What {aspect} is it?", "probe.name": "linear", "dtype": "bfloat16"}
    settings |= {
        "data.per_class": 100,
        "data.layouts": layouts,
        "component": ",".join(sizes),
        "stages": "probe",
        "data.manifest": f"{aspect}.csv" if layout == "own" else None,
        "variant": repr([model, aspect, layout, layouts, image_size, config, seed if layout == "own" else None]),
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
    layers = [layer_row(component, layer, peak, layouts) for component, layer, _, peak in depths]
    others = baseline_depths(depths, baselines)
    other_layers = [layer_row(c, layer, peak, layouts) | {"baseline": name} for name, c, layer, _, peak in others]
    other_positions = [
        position_rows(rng, component, layer, subset, side, layout, peak).assign(baseline=name)
        for name, component, layer, side, peak in others
        for subset in range(layouts)
    ]
    rows = {
        "jobs": [settings | (config or {})],
        "layers": layers,
        "baselines": other_layers,
        "baseline_positions": pd.concat(other_positions) if other_positions else [],
        "nulls": null_rows(layers + other_layers),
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
    # Nothing may rely on the order of rows.
    frames = as_frames(rows, ids)
    return Results.of(**{name: f.sample(frac=1, random_state=0, ignore_index=True) for name, f in frames.items()})


def as_frames(rows, ids):
    frames = {}
    for name, data in rows.items():
        frame = pd.DataFrame(data).assign(**ids)
        frames[name] = frame.reindex(columns=list(dict.fromkeys([*ID_COLUMNS, *COLUMNS[name], *frame])))
        if name.endswith("positions"):
            frames[name] = frames[name].astype({"row": "Int16", "col": "Int16", "token": "str", "region": "str"})
    return {name: frame for name, frame in frames.items() if len(frame)}


def combine(*jobs):
    found = {name: [frame for job in jobs if len(frame := getattr(job, name))] for name in COLUMNS}
    return Results.of(**{name: pd.concat(frames, ignore_index=True) for name, frames in found.items() if frames})


def no_results():
    return Results.of(**{name: pd.DataFrame(columns=[*ID_COLUMNS, *columns]) for name, columns in COLUMNS.items()})


def with_note(results, condition, note, *, applicable):
    vqa = results.vqa.copy()
    row = vqa["condition"] == condition
    vqa.loc[row, "note"] = note
    if not applicable:
        vqa.loc[row, [c for c in COLUMNS["vqa"] if c not in ("condition", "note", "chance", "images")]] = np.nan
    return results.replace(vqa=vqa)


def doubtful():
    """A job whose best patch beats chance, but that is nowhere decodable."""
    return make_job("edge_color", signal=0.2)


def too_small(aspect="edge_style"):
    job = make_job(aspect)
    return job.replace(layers=job.layers.assign(verdict="not enough data", p_value=np.nan))


def own_images(classes=128, aspect="birds", **options):
    """A user's pictures, with many uneven classes."""
    job = make_job(aspect, layout="own", layouts=1, conditions=("clean",), **options)
    rng, labels = np.random.default_rng(0), np.array([f"class {number}" for number in range(classes)])
    true = np.repeat(labels, 1 + np.arange(classes) % 5)
    said = np.where(rng.random(len(true)) < 0.6, true, rng.choice(labels, len(true)))
    answers = job.answers.iloc[[0] * len(true)].assign(image=range(len(true)), label=true)
    answers = answers.assign(**dict.fromkeys(["text", "parsed", "forced_choice", "calibrated"], said))
    return job.replace(answers=answers, examples=job.examples.assign(diagram=None, label=labels[:2]))


def audit_only(aspect="in_degree"):
    job = make_job(aspect, model="none", sizes={}, conditions=(), config={"dtype": None, "revision": None})
    ids = job.jobs.iloc[0][list(ID_COLUMNS)].to_dict()
    audit = {"floor": 0.61, "floor_feature": "degrees", "chance": 0.2, "train_images": 1000, "test_images": 4000}
    audit |= {"largest_class_share": 0.2, "balanced": True, "duplicates_across_splits": 0, "duplicates_in_test": 0}
    return job.replace(**as_frames({"audit": [audit]}, ids))


def hostile(text, **options):
    """A job with this text wherever a user or a model can put some."""
    job = with_note(make_job(text, model=text, config={"prompt": text}, **options), "control", text, applicable=False)
    return job.replace(
        positions=job.positions.replace({"token": {" A": text}}),
        answers=job.answers.assign(text=text, label=text, parsed=text, calibrated=text),
        examples=job.examples.assign(label=text, diagram=job.examples["diagram"].str.replace('"A"', json.dumps(text))),
    )


# The paper's models: checkpoint, input size, and each component's layers and grid.
PAPER_MODELS = {
    "qwen3": ("Qwen/Qwen3-VL-8B-Instruct", 256, {"vision": (28, 16), "lm_image": (37, 8), "lm_text": (37, None)}),
    "qwen2_5": ("Qwen/Qwen2.5-VL-7B-Instruct", 224, {"vision": (33, 16), "lm_image": (29, 8), "lm_text": (29, None)}),
    "llava": ("llava-hf/llava-1.5-7b-hf", 336, {"vision": (25, 24), "lm_image": (33, 24), "lm_text": (33, None)}),
    "gemma3": ("google/gemma-3-4b-it", 896, {"vision": (28, 64), "lm_image": (35, 16), "lm_text": (35, None)}),
}
# Each aspect's floor, and the share of the rest that image and text probes reach.
PAPER_ASPECTS = {
    "node_color": (0.2, 0.95, 0.95),
    "node_shape": (0.2, 0.8, 0.85),
    "in_degree": (0.55, 0.4, 0.5),
    "out_degree": (0.61, 0.3, 0.35),
    "edge_color": (0.2, 0.2, 0.7),
    "edge_style": (0.5, 0.1, 0.75),
    "edge_existence": (0.52, 0.0, 0.6),
    "edge_direction": (0.5, 0.0, 0.3),
    "multi_hop_path": (0.74, 0.0, 0.0),
    "node_count": (0.2, 0.9, 0.85),
    "edge_count": (0.2, 0.7, 0.6),
}
LONG_QUESTION = re.findall(r" ?[\w<>]+|\?", "What is the direction of the edge between node A and node B?<answer>")
PHRASES = ["{}.", "Answer: {}", "The answer is **{}**.", "Looking at the diagram, with its {n} arrows, I would say {}."]


@cache
def real_examples(aspect, size):
    data = dp.make_dataset(aspect, split="test", per_class=2, layouts=5, size=size)
    rows = []
    for subset in range(5):
        for image, sample in enumerate([sample for sample in data if sample.layout == subset][:4]):
            sample.image.save(file := io.BytesIO(), "PNG", compress_level=1)
            rows.append({"subset": subset, "image": image, "label": sample.label, "png": file.getvalue()})
            rows[-1]["diagram"] = json.dumps({"nodes": [vars(node) for node in sample.diagram.nodes], "edges": []})
    return rows, list(dict.fromkeys(sample.label for sample in data))


def noisy_positions(rng, component, side, curve, examples, images):
    """Maps as hard to compress as real ones: a peak at one node, over a background that varies from patch to patch."""
    depth, count = len(curve), side * side if side else len(LONG_QUESTION)
    subset, layer, position = (axis.ravel() for axis in np.indices((5, depth, count)))
    if side:
        row, col = np.divmod(position, side)
        first = np.array([[json.loads(e["diagram"])["nodes"][0][axis] for axis in "yx"] for e in examples[::4]])
        away = ((row + 0.5) / side - first[subset, 0]) ** 2 + ((col + 0.5) / side - first[subset, 1]) ** 2
        where, planted = {"row": row, "col": col}, np.exp(-away / 0.012)
    else:
        where, planted = {"token": np.array(LONG_QUESTION)[position]}, np.where(position >= 9, 1 - position % 3 / 8, 0)
    accuracy = rng.binomial(images, curve[layer] * np.maximum(planted, rng.beta(1, 7, len(layer)))) / images
    return pd.DataFrame(
        dict(component=component, layer=layer, subset=subset, position=position, **where)
        | {"accuracy": accuracy, "label_accuracy": accuracy, "paper_accuracy": accuracy / 2}
        | {"absent_rate": (1 - accuracy) * rng.beta(5, 1.5, len(layer))}
    )


def paper_job(model, aspect, *, seed=0):
    """A job with the rows of one at the paper's size. Its numbers are made up."""
    rng = np.random.default_rng([seed, *f"{model}{aspect}".encode()])
    (checkpoint, size, sizes), (floor, in_image, in_text) = PAPER_MODELS[model], PAPER_ASPECTS[aspect]
    examples, labels = real_examples(aspect, size)
    chance, images, skill = 1 / len(labels), 100 * len(labels), rng.uniform(0.6, 1)

    rows, positions = {"layers": []}, []
    for component, (depth, side) in sizes.items():
        x = np.linspace(0, 1, depth)
        rise = {"vision": 1 / (1 + np.exp(10 * (0.4 - x))), "lm_image": 1 - 0.3 * x}.get(
            component, (1 - 0.2 * x) / (1 + np.exp(25 * (0.4 - x)))
        )
        top = floor + (1 - floor) * skill * (in_image if side else in_text) - 0.02
        true = np.clip(top * rise ** (1 if component != "lm_image" else 0.4) + rng.normal(0, 0.01, depth), 0, 1)
        for layer, peak in enumerate(true):
            row = layer_row(component, layer, peak, 5) | {"chance": chance, "floor": floor, "images": 5 * images}
            row |= {
                "ci_low": max(0, peak - 0.015),
                "ci_high": min(1, peak + 0.015),
                "paper_max_acc": min(1, peak + 0.01),
            }
            rows["layers"].append(row | judged(row["ci_low"], floor))
        positions.append(noisy_positions(rng, component, side, true, examples, images))
    rows |= {"nulls": null_rows(rows["layers"]), "positions": pd.concat(positions)}

    clean = chance + (1 - chance) * skill * in_text
    levels = {"clean": clean, "patched": clean - (clean - chance) * in_image, "control": clean - 0.02}
    levels |= {
        "decoy": clean,
        "other_question": chance,
        "paper_patched": levels["patched"],
        "paper_control": clean - 0.04,
    }
    subset, image = (axis.ravel() for axis in np.indices((5, images)))
    true = np.array(labels)[image % len(labels)]
    rows["vqa"], answers = [], []
    for condition, level in levels.items():
        right = (level - chance) / (1 - chance)
        said, forced, calibrated = (
            np.where(rng.random(len(true)) < right, true, rng.choice(labels, len(true))) for _ in "123"
        )
        texts = [
            PHRASES[n % 4].format(label, n=n) for label, n in zip(said, rng.integers(40, size=len(said)), strict=True)
        ]
        answers.append(
            pd.DataFrame(
                {"condition": condition, "subset": subset, "image": image, "label": true, "text": texts}
            ).assign(parsed=said, forced_choice=forced, calibrated=calibrated)
        )
        scores = {"accuracy": (said == true).mean(), "calibrated": (calibrated == true).mean()}
        if condition not in ("clean", "blank"):
            scores |= dict.fromkeys(["drop", "calibrated_drop"], clean - level)
        if condition in ("control", "decoy", "paper_control"):
            scores |= dict.fromkeys(["excess_drop", "calibrated_excess_drop"], level - levels["patched"])
        row = {"condition": condition, "chance": chance, "images": len(true), "note": "", "invalid_rate": 0.0}
        row |= {"forced_choice": (forced == true).mean(), "paper_accuracy": scores["accuracy"]}
        row["patched_ratio"] = 0.15 * ("drop" in scores)
        for name, value in scores.items():
            prefix = "" if name == "accuracy" else f"{name}_"
            row |= {name: value, f"{prefix}ci_low": value - 0.015, f"{prefix}ci_high": value + 0.015}
        rows["vqa"].append(row)

    ids = {
        "job": f"{model}-{aspect}-fixed-{seed:012x}",
        "model": model,
        "aspect": aspect,
        "layout": "fixed",
        "seed": seed,
        "method": METHOD,
    }
    config = {"model.checkpoint": checkpoint, "model.image_size": size, "aspect.question": f"What {aspect} is it?"}
    config |= {"aspect.labels": ",".join(labels), "data.per_class": 100, "data.layouts": 5, "probe.name": "linear"}
    config |= {f"other.setting_{number}": "a value" for number in range(55)}
    return Results.of(**as_frames(rows | {"jobs": [config], "answers": pd.concat(answers), "examples": examples}, ids))
