"""What needs no training: the same architecture, initialised from the job's seed."""

from dataclasses import replace

from ..baseline import Baseline
from ..measuring.series import Series, States


class RandomStates(States):
    random_weights = True


class RandomWeights(Baseline):
    name = "random_weights"

    def changed(self, series: Series) -> Series:
        return replace(series, states=RandomStates())
