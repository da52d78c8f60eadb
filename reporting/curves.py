"""Lay out a component's layer curve for the report's inline SVG, which is far faster than matplotlib."""

from dataclasses import dataclass

import pandas as pd

from .job import Row, records


@dataclass(frozen=True)
class Curve:
    """A component's rows of `layers`, placed in a box of 100 × 100 with y downwards."""

    rows: list[Row]

    def x(self, layer: int) -> float:
        """Where a layer lies from left to right."""
        first, last = self.rows[0]["layer"], self.rows[-1]["layer"]
        return round(100 * (layer - first) / (last - first), 2) if last > first else 50.0

    def y(self, fraction: float) -> float:
        """Where an accuracy lies from top to bottom."""
        return round(100 * (1 - fraction), 2)

    def line(self, column: str) -> list[str]:
        """A column's SVG points."""
        return [f"{self.x(r['layer'])},{self.y(r[column])}" for r in self.rows if pd.notna(r[column])]

    def band(self) -> list[str]:
        """The SVG points around the 95% interval."""
        return self.line("ci_high") + self.line("ci_low")[::-1]

    def ticks(self) -> list[int]:
        """The layers to label."""
        return layer_ticks([row["layer"] for row in self.rows])


def curve(layers: pd.DataFrame) -> Curve | None:
    """The curve through these rows of `layers`, or None if there are none."""
    return Curve(records(layers)) if len(layers) else None


def layer_ticks(layers: list[int]) -> list[int]:
    """At most seven round layer numbers, to label an axis."""
    step = next((step for step in (1, 2, 5, 10) if layers[-1] - layers[0] < 7 * step), 20)
    return [layer for layer in layers if layer % step == 0] or layers[:1]
