import os
import time
from pathlib import Path

from diagram_probe.probing.recipes import LinearRecipe


class EagerRecipe(LinearRecipe):
    """Never says ⊥, so that even on a random model some positions beat chance and get patched."""

    def fit(self, *args, **options):
        probe = super().fit(*args, **options)
        probe.bias[:, -1] = -1e4
        return probe


class GatedRecipe(LinearRecipe):
    """Waits before the text probes while the file that GATE names exists."""

    def fit(self, *args, **options):
        while options["per_position"] and Path(os.environ["GATE"]).exists():
            time.sleep(0.05)
        return super().fit(*args, **options)
