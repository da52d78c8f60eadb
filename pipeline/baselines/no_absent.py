"""The paper's probe trained without ⊥, as in its Appendix C.1: what a patch scores by naming what it shows."""

from dataclasses import replace

from ..baseline import Baseline
from ..measuring.series import Series


class NoAbsent(Baseline):
    name = "no_absent"

    def changed(self, series: Series) -> Series:
        return replace(series.paper, with_absent=False)
