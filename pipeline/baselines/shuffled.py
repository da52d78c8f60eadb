"""What a probe scores when it is trained on shuffled labels."""

from dataclasses import replace

from ..baseline import Baseline
from ..measuring.series import Series


class Shuffled(Baseline):
    name = "shuffled"

    def changed(self, series: Series) -> Series:
        return replace(series, shuffled=True)
