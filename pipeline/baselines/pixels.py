"""What needs no model: each patch's raw pixels, as a component's only layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...data_gen import Dataset
from ...data_gen.dataset import Pictures
from ..baseline import Baseline
from ..console import progress_bar
from ..measuring.series import Series, States

if TYPE_CHECKING:
    from torch import Tensor

    from ...models.prompts import Prompt
    from ..session.session import Consumer, Session


class PixelStates(States):
    def layers(self, session: Session, component: str) -> int:
        return 1

    def stream(
        self,
        session: Session,
        title: str,
        data: Dataset,
        prompt: Prompt,
        consumers: Mapping[str, Sequence[Consumer]],
        keep_inputs: bool = False,
    ) -> list[Tensor]:
        from ...models.passes.pixels import pixel_states

        for component, own in consumers.items():
            with progress_bar(f"{title} (pixels)", len(data)) as advance:
                pixels = pixel_states(
                    Pictures(data), session.model.grid(component), session.workspace.allocate, advance
                )
            for consume in own:
                consume(0, pixels)
            del pixels  # before the next component's are made
        return []


class Pixels(Baseline):
    name, components = "pixels", ("vision", "lm_image")

    def changed(self, series: Series) -> Series:
        return replace(series, states=PixelStates())
