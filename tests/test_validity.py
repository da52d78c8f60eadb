"""One seed of `make validity`, at the default sizes: planted models whose truth is known."""

import pandas as pd
import pytest

from diagram_probe.benchmarks.validity.run import misses, one_seed, summarise


@pytest.mark.parametrize("aspect", ["node_color", "in_degree", "edge_style", "edge_direction", "edge_count"])
def test_signals_are_found_and_impostors_are_not(aspect):
    rows = pd.DataFrame(one_seed(aspect, 1000)).set_index("case")
    assert rows["found"].to_dict() == rows["is_signal"].to_dict() and rows["is_signal"].nunique() == 2
    probed = rows.dropna(subset="max_acc")
    assert (probed["ci_high"] > probed["chance"]).all()  # no curve runs below chance
    assert (probed["failed_test"] == "").tolist() == (probed["verdict"] == "decodable").tolist()


def test_the_bench_names_what_misses_its_bar():
    rows = pd.DataFrame(
        {"case": case, "is_signal": is_signal, "found": seed < found, "max_acc": 0.5, "ci_low": 0.4, "ci_high": high}
        for case, is_signal, found, high in [("a", True, 8, 0.6), ("b", False, 2, 0.6), ("c", True, 10, 0.45)]
        for seed in range(10)
    ).assign(aspect="x", where="a token", confounded=False, detectable=0.7)
    assert misses(summarise(rows)) == [
        "x, a: found too seldom",
        "x, b: found too often",
        "x, c: covered too seldom",
        "the impostors together are found too often",
    ]
