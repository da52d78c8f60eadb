"""Results of the instruments, with planted effects. Every interval is lopsided, so that swapped ends are noticed."""

import numpy as np
import pandas as pd
from synthetic_results import TABLES

from diagram_probe.pipeline.results import Results
from diagram_probe.reporting.results.pooling import MAIN_SERIES, ladder_series
from diagram_probe.reporting.results.tables import ID_COLUMNS, METHOD

BELOW, ABOVE = 0.02, 0.03
DEPTHS = {"vision": 13, "lm_image": 31, "lm_text": 31}
RUNGS = {"linear": 0.1, "mlp": 0.3, "pooled": 0.7, "attention": 0.8, "structural": 0.9}
PLACES = {"edge middle": 0.7, "edge ends": 0.62, "both nodes": 0.56}
PEAK_LAYER = 8
IMAGE_REGIONS = ["node A", "node B", "edge", "arrowhead", "other nodes", "background", "whole image"]
TEXT_REGIONS = ["question", "answer position"]
FEATURES = ["colour histogram", "shape histogram", "style histogram", "edge count", "degrees", "other edges", "ink"]
TESTS = ["across layouts", "within a layout", "absent"]
TYPES = dict.fromkeys(["layer", "first_layer", "last_layer"], "Int16")
TYPES |= dict.fromkeys(["site", "source", "region", "place", "verdict", "failed_test"], "str")
DOSES = [0, 4, 16, 64, 256]


def score(name, value):
    prefix = "" if name in ("max_acc", "accuracy", "recovered") else f"{name}_"
    return {name: value, f"{prefix}ci_low": value - BELOW, f"{prefix}ci_high": value + ABOVE}


def job(*parts, model="smolvlm", aspect="edge_direction", layout="fixed", seed=0, config=None):
    """A job's rows by frame, from the parts below."""
    ids = {"model": model, "aspect": aspect, "layout": layout, "seed": seed}
    ids["job"] = "-".join(map(str, [*ids.values(), *(config or {}).values()]))
    ids["method"] = METHOD
    settings = {"model.name": model, "model.checkpoint": f"org/{model}", "revision": f"{model}1", "dtype": "bfloat16"}
    settings |= {"aspect.name": aspect, "aspect.question": f"What {aspect}?", "aspect.labels": "a,b"}
    settings |= {"layout.name": layout, "layout._target_": layout.title(), "probe.name": "linear", "probe.l2": None}
    settings |= {"data.per_class": 100, "diagram.nodes": 5, "render.arrow_scale": 1.0, "render.palette": None}
    settings |= {"twins.pairs": 100, "variant": f"{model}{aspect}{layout}{config}", "seconds": len(ids["job"])}
    frames = {"jobs": [settings | (config or {}) | ids]}
    for part in parts:
        for name, rows in part.items():
            frames[name] = frames.get(name, []) + [row | ids for row in rows]
    return frames


def results(*jobs):
    frames = {}
    for name in TABLES:
        if rows := [row for frames_of_job in jobs for row in frames_of_job.get(name, [])]:
            frame = pd.DataFrame(rows)
            frames[name] = frame.reindex(columns=list(dict.fromkeys([*ID_COLUMNS, *TABLES[name].columns, *frame])))
            frames[name] = frames[name].astype(
                {column: kind for column, kind in TYPES.items() if column in frames[name]}
            )
    return Results.of(**frames)


def curve(component, peak, *, series, chance=0.5, floor=0.55, depth=None):
    """Rows of `layers` and `nulls`. The curve peaks at `PEAK_LAYER`, and is decodable where it clears the floor."""
    layers, nulls = [], []
    for layer in reversed(range(depth or DEPTHS[component])):
        value = peak * (layer / PEAK_LAYER if layer <= PEAK_LAYER else 0.9)
        where, found = {"component": component, "layer": layer}, value > floor + 2 * BELOW
        verdict = {"verdict": "decodable" if found else "not decodable", "p_value": 0.001 if found else 1.0}
        layers.append(where | score("max_acc", value) | verdict | {"chance": chance, "floor": floor, "images": 1000})
        draws = {"statistic": value, "draws": np.full(999, chance), "fewest_train": 100, "fewest_test": 100}
        draws |= {"chance_z": 9.0 * found, "perfect_z": np.inf}
        nulls.append(where | draws | {"series": series})
    return layers, nulls


def probes(peak, *, chance=0.5, floor=0.55):
    """Each component peaks 10 points below the one before."""
    curves = [
        curve(component, peak - 0.1 * n, series=MAIN_SERIES, chance=chance, floor=floor, depth=10)
        for n, component in enumerate(DEPTHS)
    ]
    return {"layers": [row for rows, _ in curves for row in rows], "nulls": [row for _, rows in curves for row in rows]}


def answers(accuracy, *, chance=0.5):
    rows = [
        {"condition": condition, "chance": chance, "images": 1000, "note": ""}
        | score("accuracy", value)
        | score("calibrated", value + 0.05)
        for condition, value in (("patched", 0.11), ("clean", accuracy))
    ]
    return {"vqa": [rows[0] | {"verdict": "no decoy", "floor_p": 0.001}, rows[1]]}


def audit(floor=0.61, *, chance=0.5, feature="degrees"):
    leaks = floor > chance
    shortcuts = [
        {"test": test, "feature": name, "chance": level, "images": 4000, "leaks": planted}
        | score("accuracy", floor if planted else level - 0.004 * n)
        for test in TESTS
        for n, name in enumerate(dict.fromkeys([*FEATURES, feature]))
        for level in [0.5 if test == "absent" else chance]
        for planted in [leaks and (test, name) == ("across layouts", feature)]
    ]
    row = {"floor": floor, "floor_feature": feature if leaks else None, "chance": chance, "train_images": 1200}
    row |= {"test_images": 4000, "largest_class_share": chance, "balanced": True}
    return {"shortcuts": shortcuts, "audit": [row | {"duplicates_across_splits": 3, "duplicates_in_test": 7}]}


def ladder(*, lift=0.0, components=("vision", "lm_image"), without=None):
    """`without` maps rungs to the reasons why they are N/A."""
    rows, nulls = [], []
    for rung, peak in reversed(RUNGS.items()):
        if rung in (without or {}):
            rows.append({"rung": rung, "shuffled": False, "note": without[rung]})
            continue
        for component in components:
            for shuffled, value in ((True, 0.05 if rung in ("linear", "mlp") else 0.48), (False, peak + lift)):
                own, draws = curve(component, value, series=ladder_series(rung, shuffled=shuffled))
                rows += [row | {"rung": rung, "shuffled": shuffled, "note": ""} for row in own]
                nulls += draws
            for place, value in PLACES.items() if rung == "pooled" else ():
                extra = {"rung": rung, "shuffled": False, "place": place, "verdict": None, "p_value": np.nan}
                rows += [row | extra for row in curve(component, value + lift, series="")[0]]
    return {"ladder": rows, "nulls": nulls}


def recovered(region, layer):
    """The fact moves from the arrowhead through the question to the answer position; node B pulls the other way."""
    depth = 0 if layer is None else layer
    return {
        "arrowhead": 0.75 if layer is None else 0.8 * (depth < 10),
        "whole image": 1.0 * (depth < 10),
        "question": 1.2 * (10 <= depth < 20),
        "answer position": 1.0 * (depth >= 20),
        "node B": -0.3 * (depth == 4),
    }.get(region, 0.01)


def twins(*, layers=range(31), regions=(*IMAGE_REGIONS, *TEXT_REGIONS), without=None):
    rows = [
        {"site": "projector" if layer is None else "language", "layer": layer, "region": region}
        | (
            {"note": without[region], "pairs": 0, "undecided": 0}
            if region in (without or {})
            else score("recovered", recovered(region, layer))
            | {"pairs": 83, "undecided": 17, "reversed": 5, "note": ""}
        )
        for layer in [None, *layers]
        for region in regions
        if layer is not None or region not in TEXT_REGIONS
    ]
    return {"twins": rows}


def drop(source, region, window):
    if region in ("arrowhead", "whole image") and source != "answer position":
        return {(10, 14): 1.5, (0, 29): 2.0}.get(window, 0.01)
    return -0.5 if (source, region, window) == ("answer position", "node B", (20, 24)) else 0.01


def knockout(*, windows=tuple((first, first + 4) for first in range(0, 30, 5)), regions=IMAGE_REGIONS, without=None):
    rows = [
        {"source": source, "region": region, "first_layer": window[0], "last_layer": window[1], "images": 200}
        | (
            {"note": without[region]}
            if region in (without or {})
            else score("drop", lost) | {"clean_evidence": 2.25, "evidence": 2.25 - lost, "note": ""}
        )
        for source in ("all text", "question", "answer position")
        for region in regions
        for window in [(0, 29), *reversed(windows)]
        for lost in [drop(source, region, window)]
    ]
    return {"knockout": rows}


def dose(*, no_control=None):
    """Each step costs 10 points, or 1 under the control. `no_control` is why the last step has no control."""
    rows = []
    for step, k in reversed(list(enumerate(DOSES))):
        for condition, lost in (("control", 0.01 * step), ("patched", 0.1 * step)):
            row = {"k": k, "condition": condition, "chance": 0.5, "images": 1000, "note": ""}
            if no_control and (condition, k) == ("control", DOSES[-1]):
                rows.append(row | {"note": no_control})
                continue
            row |= (
                score("accuracy", 0.9 - lost) | score("calibrated", 0.95 - lost / 2) | score("evidence", 2 - 4 * lost)
            )
            if condition == "control":
                row |= score("excess_drop", 0.09 * step) | score("calibrated_excess_drop", 0.045 * step)
                row |= score("evidence_excess_drop", 0.36 * step)
            rows.append(row)
    return {"dose": rows}


def knows(probe=0.9, answer=0.52, *, layer=17, token=" B", chance=0.5, floor=0.55):
    row = {"layer": layer, "token": token, "chance": chance, "floor": floor, "images": 1000}
    row["verdict"] = "decodable" if probe - BELOW > floor else "not decodable"
    row |= score("probe", probe) | score("answer", answer) | score("calibrated", answer + 0.1)
    return {"knows": [row | score("gap", probe - answer) | score("calibrated_gap", probe - answer - 0.1)]}


def not_applicable(frame, note, **known):
    """A whole stage that could not run."""
    return {frame: [{"note": note} | known]}


def paper_sweep():
    """Four models on eleven aspects."""
    chances = {"node_color": 1 / 8, "node_shape": 0.2, "in_degree": 0.2, "out_degree": 0.2, "edge_color": 1 / 8}
    chances |= dict.fromkeys(["edge_style", "edge_existence", "edge_direction", "multi_hop_path"], 0.5)
    chances |= {"node_count": 0.2, "edge_count": 0.2}
    rng = np.random.default_rng(0)
    return results(
        *(
            job(
                audit(floor, chance=chance, feature=FEATURES[n % 7]),
                knows(rng.uniform(0.5, 0.97), rng.uniform(chance, 0.8), chance=chance, floor=floor),
                model=model,
                aspect=aspect,
            )
            for model in ("qwen3", "qwen2_5", "llava", "gemma3")
            for n, (aspect, chance) in enumerate(chances.items())
            for floor in [chance + 0.08 * (n % 4)]
        )
    )
