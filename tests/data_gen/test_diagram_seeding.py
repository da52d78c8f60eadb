import hashlib
import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from diagram_helpers import ASPECTS, LAYOUTS, absent, evaluation, labelled, training

from diagram_probe.data_gen import VERSION

# Stored results are keyed by VERSION. When a digest changes, raise VERSION and add a row; edit none.
DIGESTS = {
    2: {"diagrams": "5933449fae6b5312", "pixels": "a84dd9edaf5c58eb", "regions": "4e467a534e82c524"},
    3: {"diagrams": "dc760801197ed449", "pixels": "1a747acc1901e5ac", "regions": "e1e20eec2b6818fa"},
}


def digests():
    def digest(chunks):
        return hashlib.sha256(b"".join(chunks)).hexdigest()[:16]

    samples = [sample for name in ASPECTS for sample in training(name, 2)]
    samples += [s for name in ASPECTS for layout in LAYOUTS for s in evaluation(name, 1, layout=layout)]
    return {
        "diagrams": digest(json.dumps([sample.label, asdict(sample.diagram)]).encode() for sample in samples),
        "pixels": digest(sample.image.tobytes() for sample in samples[::5]),
        "regions": digest(sample.regions(32, 32).tobytes() for sample in samples[::5]),
    }


def diagrams(samples):
    return [sample.diagram for sample in samples]


def run_python(code):
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=Path(__file__).parent, env=environment, text=True)


def test_changed_data_needs_a_new_version():
    assert digests() == DIGESTS[VERSION]


def test_another_process_draws_the_same_pixels():
    assert run_python("import test_diagram_seeding as t; print(t.digests())").strip() == str(digests())


def test_importing_loads_no_heavy_library():
    loaded = run_python("import sys, diagram_probe.data_gen; print(*sys.modules)").split()
    assert not {"torch", "hydra", "matplotlib", "cairo", "fontTools", "networkx", "scipy"} & set(loaded)


def test_the_image_size_does_not_change_the_diagrams():
    assert diagrams(training("edge_style", 3, size=224)) == diagrams(training("edge_style", 3, size=896))
    assert diagrams(evaluation("edge_style", 3, size=224)) == diagrams(evaluation("edge_style", 3, size=896))


def test_a_larger_set_extends_a_smaller_one():
    for part in (labelled, absent):
        assert diagrams(part(training("edge_direction", 3))) == diagrams(part(training("edge_direction", 5)))[:6]


def test_seeds_splits_and_aspects_draw_independently():
    sets = [training("edge_style", 5), training("edge_style", 5, seed=1), training("edge_direction", 5)]
    sets += [evaluation("edge_style", 5, layout=name, subset=j) for name in LAYOUTS for j in range(2)]
    looks = [tuple((n.color, n.shape) for n in sample.diagram.nodes) for data in sets for sample in data]
    assert len(set(looks)) == len(looks)
